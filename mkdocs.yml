site_name: polhode
site_description: Rigid-body motion for Python
use_directory_urls: false # So that the site also opens from disk.

theme:
  name: material
  font: false # Nothing is fetched from the network.
  features: [navigation.sections, navigation.footer, content.code.copy]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks: [tools/site_hook.py]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            extensions: [tools/docstrings.py]
            docstring_options: { warnings: false } # Some list the keys of **options as arguments.
            docstring_section_style: list
            heading_level: 3
            show_root_heading: true
            show_source: false
            show_bases: false
            show_if_no_docstring: true
            inherited_members: true
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_signature_annotations: true
            line_length: 80

nav:
  - Start: index.md
  - Tutorials:
      - Drone control: tutorial-drone.md
      - Estimation: tutorial-estimation.md
      - Rocketry: tutorial-rocketry.md
      - Aircraft: tutorial-aircraft.md
      - Radar: tutorial-radar.md
      - Notebooks and scripts: notebooks.md
  - Simulate:
      - Run a simulation: simulating.md
      - Write a scenario: scenarios.md
      - Fly a multirotor: flying.md
      - Fly a survey on a battery: surveys.md
      - Avoid obstacles: obstacles.md
      - Fly on an estimate: estimator.md
      - Fly an aircraft: aircraft.md
      - Use a DAVE-ML model: daveml.md
      - Fly a rocket: rockets.md
      - Point a satellite: wheels.md
      - Add your own model: own-models.md
      - Run a Monte Carlo study: studies.md
      - Fly in float32: precision.md
      - Use a GPU: gpu.md
      - Train a policy: learning.md
      - Pick an integrator: integrators.md
      - Fly over the Earth: earth.md
  - Design:
      - Trim and linearise: control.md
      - Tune gains: tuning.md
      - Fit a model to a log: fitting.md
      - Export flight code: flight-code.md
  - Work with logs:
      - Read and convert: logs.md
      - Read any table: tables.md
      - Detect a convention: quaternions.md
      - Compare with the truth: comparing.md
      - Migrate code: migrating.md
      - Navigate with fixes: navigation.md
      - Add a barometer, wheels or ranges: aids.md
      - Navigate one sample at a time: streaming.md
      - Calibrate an IMU: calibration.md
      - Estimate attitude alone: attitude-estimation.md
  - Compute:
      - Use Lie groups: groups.md
      - Smooth poses with a spline: splines.md
      - Propagate attitude: attitude.md
      - Preintegrate an IMU: preintegration.md
      - Point an antenna: pointing.md
  - Reference:
      - Troubleshooting: troubleshooting.md
      - Conventions: conventions.md
      - The rocket model: rocket-model.md
      - Log formats: formats.md
      - Known exporters: exporters.md
      - Scenario keys: keys.md
      - API: api.md
      - Accuracy: accuracy.md
      - Performance: performance.md
      - Architecture: architecture.md
      - Reference data: data.md
