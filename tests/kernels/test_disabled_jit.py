"""With ``NUMBA_DISABLE_JIT=1``, the kernels run as plain Python and give the same results."""

import pickle

import pytest

from tests.helpers.processes import make_environment, run_python

CODE = """
    import pickle
    import mdpkin as mk
    from tests.helpers.logs import estimate_model, make_machine
    from tests.helpers.public_calls import compute_results, make_maze_pair, serialize_results

    results = []
    for slip in (0.0, 0.1):
        a, b = make_maze_pair(3, slip)
        results += [serialize_results(compute_results(a, b)), mk.distance(a, b, kind="lax")]
    chain, machine = a.under([[0.25] * 4] * a.n_states), make_machine(1e-12)
    results += [
        mk.state_distances(chain, kind="mico").matrix.tolist(),
        mk.distance(a, b, mean_change=0.01),
        mk.distance(machine, make_machine(2e-12)),
        mk.distance(estimate_model(make_machine(0.3), 200, 0), make_machine(0.1)),
    ]
    corridor = mk.MDP.from_successors([[max(s - 1, 0), s] for s in range(400)], [1] + [0] * 399)
    results += [
        mk.paired_state_distances(corridor, pairs=[(3, 5), (399, 2)]).tolist(),
        mk.state_distances(a, b, cost=[range(9)] * 9, d0=[[5] * 9] * 9).matrix.tolist(),
    ]
    print(pickle.dumps(results).hex())
"""


@pytest.mark.process
def test_interpreted_results_equal_compiled_results():
    compiled, interpreted = (
        run_python(CODE, env=make_environment(NUMBA_DISABLE_JIT=flag, PYTHONWARNINGS="error"))
        for flag in (0, 1)
    )
    assert pickle.loads(bytes.fromhex(interpreted)) == pickle.loads(bytes.fromhex(compiled))
