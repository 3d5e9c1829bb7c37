site_name: pdsymbolic
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
exclude_docs: "*.py"
markdown_extensions: [tables, pymdownx.highlight, pymdownx.superfences, toc]
validation:
  anchors: warn
  omitted_files: warn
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
  - Guides:
      - guides/first-steps.md
      - guides/segments.md
      - guides/predicting.md
      - guides/brackets.md
      - guides/survey.md
      - guides/changes.md
      - guides/alerts.md
      - guides/updating.md
  - Build a table:
      - aggregation.md
      - events.md
      - designs.md
      - binned.md
      - scaling.md
  - Work with its cells:
      - data-model.md
      - units.md
      - plots.md
  - Find rows that are alike:
      - clustering.md
      - measures.md
      - extending.md
  - Tell signal from noise:
      - inference.md
      - testing.md
  - Model and predict:
      - prediction.md
      - analysis.md
      - time.md
  - Save and exchange:
      - storage.md
      - files.md
  - Methods:
      - methods/bins.md
      - methods/clustering.md
      - methods/inference.md
      - methods/models.md
      - methods/prediction.md
      - methods/time.md
  - Check or move your work:
      - from-r.md
      - paper.md
      - changelog.md
  - Details:
      - api.md
      - performance.md
      - architecture.md
