name: photonbayes
display_name: photonbayes
categories: ["Image Processing"]
contributions:
  commands:
    - id: photonbayes.denoise
      title: Denoise with error bars
      python_name: photonbayes.napari.widget:DenoiseWidget
    - id: photonbayes.cells
      title: Simulate cells
      python_name: photonbayes.napari.samples:cells
    - id: photonbayes.movie
      title: Simulate a calcium movie
      python_name: photonbayes.napari.samples:movie
    - id: photonbayes.camera
      title: Simulate a camera frame
      python_name: photonbayes.napari.samples:camera
  widgets:
    - command: photonbayes.denoise
      display_name: Denoise
  sample_data:
    - command: photonbayes.cells
      key: cells
      display_name: Cells (photon counts)
    - command: photonbayes.movie
      key: movie
      display_name: Calcium movie (photon counts)
    - command: photonbayes.camera
      key: camera
      display_name: Tissue (camera grey levels)
