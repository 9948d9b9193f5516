site_name: hgr-plugins
theme: readthedocs
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [., adapters]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_source: false
nav:
  - index.md
  - audit.md
  - input.md
  - Hosts: [aif360.md, domainbed.md, slurm.md, command-line.md]
  - Modules:
      - classifiers.md
      - policies.md
      - regression.md
      - metrics.md
      - dependence.md
      - neural.md
      - privacy.md
      - selective.md
      - shortcuts.md
      - generalization.md
      - environments.md
      - transfer.md
      - outliers.md
  - methods.md
  - Results: [results.md, results-policies.md, results-domainbed.md, results-neural.md, results-transfer.md, reproduction.md]
  - limits.md
  - api.md
  - contributing.md
