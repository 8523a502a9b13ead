# `make docs` builds this into site/. Neither the build nor the site uses the network.
site_name: packbench
site_description: How many nodes does a packing heuristic use, and how few were possible?
use_directory_urls: false # so that the pages also open from the disk

theme:
  name: material
  font: false
  icon: { logo: material/view-column }
  features: [content.code.copy, navigation.footer, navigation.sections]
extra_css: [site.css]
extra: { generator: false }

hooks: [scripts/site_hooks.py]
watch: [README.md, CONTRIBUTING.md, results]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - pymdownx.highlight
  - pymdownx.arithmatex: { generic: true }
  - pymdownx.superfences:
      custom_fences:
        - name: math
          class: arithmatex
          format: !!python/object/apply:pymdownx.arithmatex.arithmatex_fenced_format { kwds: { mode: generic } }
  - toc:
      permalink: true
      toc_depth: 3
      # These are the anchors that GitHub makes, so one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Overview: index.md
      - Install and run: install.md
      - Tutorial: tutorial.md
  - Benchmark heuristics:
      - priority.md
      - plugins.md
      - validate.md
      - tables.md
      - tune.md
      - scale.md
  - Describe a problem:
      - formats.md
      - spreadsheets.md
      - resources.md
      - rules.md
  - Plan a cluster:
      - cluster.md
      - consolidate.md
      - redundancy.md
      - costs.md
      - manifests.md
      - scheduler.md
      - simulate.md
      - autoscalers.md
  - Reference:
      - commands.md
      - python.md
      - api.md
      - strategies.md
      - exact.md
      - certificates.md
      - glossary.md
  - Develop:
      - architecture.md
      - CONTRIBUTING.md
  # The hooks add a section with each page of results/.
