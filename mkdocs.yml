site_name: pdsymbolic
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
exclude_docs: "*.py"
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, toc]
validation:
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
nav:
  - index.md
  - Manual:
      - data-model.md
      - aggregation.md
      - measures.md
      - clustering.md
      - analysis.md
      - plots.md
      - files.md
      - storage.md
      - scaling.md
      - extending.md
  - Background:
      - performance.md
      - from-r.md
      - paper.md
      - architecture.md
      - changelog.md
  - api.md
