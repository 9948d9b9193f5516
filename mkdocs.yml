site_name: hgr-plugins
theme:
  name: material
  font: false  # the fonts would come from another host
  features: [content.code.copy, navigation.footer, navigation.sections, toc.follow]
extra_css: [style.css]
extra_javascript: [search.js]
exclude_docs: '*.py*'
validation:  # `make docs` fails on any warning
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn
markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}
hooks: [docs/api_links.py, docs/command_options.py]
plugins:
  - search:
      pipeline: [trimmer]  # no stop words, since `at` and `--only` are names
      separator: '[\s\-.,:;=()\[\]"/]+'  # not the underscore, so that max_gap is one word
  - mkdocstrings:
      custom_templates: docs/templates
      handlers:
        python:
          paths: [., adapters]
          options:
            docstring_style: numpy
            docstring_options: {warn_missing_types: false}
            docstring_section_style: list
            extensions: [docs/shared_examples.py, docs/shared_parameters.py]
            filters: ['!^_']
            heading_level: 3
            inherited_members: true
            line_length: 1000  # the browser wraps signatures, which saves running a formatter on each
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_members_full_path: true
            show_root_toc_entry: false
            show_source: false
nav:
  - Home: index.md
  - Tutorials:
      - A lender's model: tutorials/lender.md
      - Data from two sites: tutorials/two-sites.md
  - Recipes:
      - recipes/criterion.md
      - recipes/choosing-a-model.md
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
      - options.md
      - aif360.md
      - classifiers.md
      - One ordinary model: reduction.md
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
      - One ordinary model: results/reduction.md
      - Shortcuts: results/shortcuts.md
      - DomainBed: results/domainbed.md
      - EIIL: results/environments.md
      - Penalties and networks: results/neural.md
      - Transfer and outliers: results/transfer.md
      - Time and memory: results/cost.md
      - results/reproduction.md
