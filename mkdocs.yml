site_name: photonbayes
site_description: Denoising with honest error bars for photon-limited microscopy
use_directory_urls: false

nav:
  - First run: index.md
  - Recipes:
      - Movies and volumes: movies.md
      - Folders: folders.md
      - Cameras: cameras.md
      - Regions: regions.md
      - suite2p: suite2p.md
      - napari: napari.md
      - Clusters: cluster.md
  - Background:
      - Reading the uncertainty: uncertainty.md
      - The method: method.md
      - Accuracy and speed: performance.md
  - Reference:
      - Files: files.md
      - Command line: cli.md
      - Python: api.md
      - Distributions and decisions: bayes.md
      - Architecture: architecture.md

theme:
  name: readthedocs

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - admonition
  - toc: { permalink: true, toc_depth: 3 }

plugins:
  - search
  - cyclopts
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: auto
            docstring_section_style: list
            filters: ["!^_"]
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_source: false
            show_root_toc_entry: false
