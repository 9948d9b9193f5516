site_name: hgr-plugins
theme:
  name: readthedocs
  highlightjs: false  # it would come from another host
extra_css: [style.css]
exclude_docs: '*.py*'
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
            extensions: [docs/shared_examples.py, docs/shared_parameters.py]
            filters: ['!^_']
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_source: false
nav:
  - Home: index.md
  - Tutorials:
      - A lender's model: tutorials/lender.md
      - Data from two sites: tutorials/two-sites.md
  - Recipes:
      - recipes/criterion.md
      - recipes/existing-model.md
      - recipes/unknown-attribute.md
      - recipes/small-groups.md
      - recipes/scores.md
      - recipes/own-images.md
      - recipes/sweeps.md
      - recipes/migrating.md
  - Reference:
      - glossary.md
      - input.md
      - warnings.md
      - limits.md
      - audit.md
      - command-line.md
      - aif360.md
      - classifiers.md
      - policies.md
      - metrics.md
      - selective.md
      - methods.md
      - domainbed.md
      - shortcuts.md
      - generalization.md
      - environments.md
      - neural.md
      - privacy.md
      - transfer.md
      - outliers.md
      - dependence.md
      - api.md
      - contributing.md
  - Results:
      - Fairness and dependence: results/fairness.md
      - Default settings: results/defaults.md
      - Policies and fair scores: results/policies.md
      - Shortcuts: results/shortcuts.md
      - DomainBed: results/domainbed.md
      - EIIL: results/environments.md
      - Penalties and networks: results/neural.md
      - Transfer and outliers: results/transfer.md
      - Time and memory: results/cost.md
      - results/reproduction.md
