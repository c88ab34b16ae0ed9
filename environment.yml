# The environment that `make` builds in .venv/ when a conda-family tool is on PATH.
# The solver takes a CUDA build of pytorch where it finds a driver, and a CPU build elsewhere.
# Whatever decides the numbers of a run is pinned; run.json records the exact versions.
name: melbook
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch=2.10
  - torchaudio=2.10
  - torchvision
  - librosa=1.0
  - py-opencv=4.13=headless* # the usual build brings Qt
  - numpy
  - numba
  - pysoundfile
  - soxr-python
  - av
  - pillow
  - matplotlib-base
  - pandas
  - jupyterlab
  - ipywidgets
  - papermill
  - nbconvert-core # without pandoc
  - pip
