site_name: mtreg
site_dir: build/manual
# So that the pages also open from a folder, with no server.
use_directory_urls: false

theme:
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy, search.highlight]

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warn_missing_types: false }
            docstring_section_style: list
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
            filters: ["!^_"]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

nav:
  - Start: index.md
  - Worked cases:
      - A recipe: guide.md
      - A campaign: campaign.md
      - A sensor in service: sensor.md
      - A spectrum: spectra.md
      - A field: fields.md
      - A paper's table: paper.md
  - Trusting and deciding:
      - The trust audit: trust.md
      - Errors: errors.md
      - Lots and series: lots.md
      - The distribution: distribution.md
      - Intervals and known targets: intervals.md
      - Unusual rows and drift: monitoring.md
      - Pass/fail and grades: pass-fail.md
      - Untidy tables: untidy.md
      - Suggestions: suggest.md
      - Explanations: explaining.md
  - Methods:
      - auto: auto.md
      - FCA-MTR: fca.md
      - Other methods: methods.md
      - Trees and rules: trees.md
      - The paper's experiment: benchmarks.md
      - Speed and large data: large-data.md
      - Architecture: architecture.md
  - Reference:
      - Command line: cli.md
      - Python: api.md
      - Files: files.md
      - Tables in Python: tables.md
      - Comparing methods: comparing.md
      - The report: report.md
      - Serving: serving.md
      - Export: export.md
      - Model files: model-files.md
      - Limits: limits.md
  - Glossary: glossary.md
