# The manual as a site: `make docs` builds it into site/. It requests nothing from another host.
site_name: bayesift
site_description: Bayesian classification of tables

theme:
  name: readthedocs
  highlightjs: false  # it would come from another host, so Pygments colours the code instead
  navigation_depth: 3

extra_css: [site.css]
plugins: [search]

markdown_extensions:
  - codehilite: {noclasses: true, guess_lang: false}
  - toc: {permalink: true, toc_depth: 3}

# Under --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Start:
      - The manual: index.md
      - From a spreadsheet to predictions: start.md
      - Choosing a model: models.md
      - Coming from scikit-learn, MATLAB or R: coming-from.md
  - Guides:
      - Worked examples:
          - A diagnostic study: diagnostic-study.md
          - A credit model: credit-model.md
      - Bring your data:
          - Files: files.md
          - Data checks: data-checks.md
          - Free text: text.md
          - Dates: dates.md
          - Spectra and omics: spectra.md
          - Imputation and scaling: imputation.md
          - Large files and clusters: large-data.md
      - Measure a model:
          - Validation: validation.md
          - The report: report.md
      - Decide and explain:
          - Decisions: decisions.md
          - Operating points: operating-points.md
          - Explanations: explanations.md
          - Scorecard: scorecard.md
          - Panels: panels.md
      - Put it to use:
          - Export to SQL and ONNX: export.md
          - Serving: serving.md
          - Monitoring: monitoring.md
  - Reference:
      - The command line: command-line.md
      - API: api.md
      - The model file: model-file.md
      - Methods:
          - The default model: auto.md
          - The classical models: mathematics.md
          - Distributions: distributions.md
          - Semi-naive Bayes: refinements.md
          - Rare and new levels: levels.md
      - Measurements:
          - Accuracy: accuracy.md
          - Stated against true: stated-and-true.md
          - Benchmarks: benchmarks.md
          - The published experiments: reproduce.md
  - Contributing:
      - Architecture: architecture.md
      - Adding a distribution: adding-a-distribution.md
