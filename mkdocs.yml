site_name: mdpkin
theme:
  name: readthedocs
  highlightjs: false

nav:
  - index.md
  - models.md
  - logs.md
  - estimation.md
  - grids.md
  - distances.md
  - costs-and-pairs.md
  - planning.md
  - transfer.md
  - model-based.md
  - reuse.md
  - libraries.md
  - file-format.md
  - aggregation.md
  - plots.md
  - command-line.md
  - performance.md
  - clusters.md
  - papers.md
  - architecture.md
  - development.md
  - reference.md

exclude_docs: hooks/

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [api, kernels]
          options:
            preload_modules: [mdpkin_kernels]
            extensions: [docs/hooks/grouped_parameters.py]
            docstring_style: numpy
            docstring_section_style: list
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            filters: ["!^_"]
            members_order: source
            heading_level: 3
            show_root_heading: true
            show_bases: false
            show_source: false
