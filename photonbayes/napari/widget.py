"""The dock widget: pick a layer and press one button."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np
from magicgui.widgets import ComboBox, Container, FileEdit, FloatSpinBox, LineEdit
from napari.layers import Image
from napari.viewer import Viewer
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QProgressBar, QPushButton, QVBoxLayout, QWidget

from ..detector import Camera
from ..errors import InputError, PhotonBayesError
from ..priors.base import Effort
from .inspector import Inspector
from .job import Job, Maps
from .layers import MARK, guessed_axes, map_layers, plane_at, stack_of
from .tasks import Task


class DenoiseWidget(QWidget):
    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = napari_viewer
        self._task: Task | None = None
        self._source: Image | None = None
        self._preview: list[Image] = []

        self.layer = ComboBox(label="Layer", choices=self._raw_layers)
        self.axes = LineEdit(
            label="Axes", tooltip="T time, Z depth, C channel, H bins, P position, Q unknown, Y, X"
        )
        self.effort = ComboBox(label="Effort", choices=get_args(Effort), value="normal")
        self.level = FloatSpinBox(label="Interval (%)", value=90, min=1, max=99.9, step=1)
        self.camera = FileEdit(label="Camera", tooltip="A file from photonbayes calibrate", filter="*.npz")
        self.camera.line_edit.native.setPlaceholderText("found from the data")
        self._form = Container(widgets=[self.layer, self.axes, self.effort, self.level, self.camera])
        self.button, self.bar, self.status = QPushButton("Denoise"), QProgressBar(), QLabel()
        self.status.setWordWrap(True)
        self.status.setTextFormat(Qt.TextFormat.PlainText)
        self.inspector = Inspector(napari_viewer)

        layout = QVBoxLayout(self)
        for part in (self._form.native, self.button, self.bar, self.status):
            layout.addWidget(part)
        layout.addWidget(self.inspector, stretch=1)
        self.bar.hide()

        self.button.clicked.connect(self._pressed)
        self.inspector.failed.connect(self._failed)
        self.layer.changed.connect(self._guess_axes)
        events = napari_viewer.layers.events
        for event in (events.inserted, events.removed, events.renamed):
            event.connect(self._layers_changed)
        self._guess_axes()

    @property
    def busy(self) -> bool:
        return self._task is not None

    def _raw_layers(self, _: Any = None) -> list[tuple[str, Image]]:
        images = (layer for layer in self._viewer.layers if isinstance(layer, Image))
        return [(layer.name, layer) for layer in images if MARK not in layer.metadata]

    def _layers_changed(self, event: Any) -> None:
        self.layer.reset_choices()
        if event.type == "removed":
            self.inspector.forget(event.value)
            if self._task is not None and event.value == self._source:
                self._task.cancel()

    def _guess_axes(self) -> None:
        self.axes.value = "" if self.layer.value is None else guessed_axes(self.layer.value)

    def _pressed(self) -> None:
        if self._task is not None:
            self._task.cancel()
            self.button.setEnabled(False)
            self.status.setText("Stopping...")
            return
        try:
            job = self._job()
        except PhotonBayesError as error:
            self._failed(error)
            return
        self._source, self._task = self.layer.value, Task(job.run)
        self._task.progressed.connect(self._progressed)
        self._task.yielded.connect(partial(self._show, job, self._source))
        self._task.failed.connect(self._failed)
        self._task.finished.connect(self._finished)
        self.status.setText("The first run compiles for this machine, which takes some seconds.")
        self._progressed("Fitting", 0)
        self._set_busy(True)
        self._task.start()

    def _job(self) -> Job:
        layer, dims = self.layer.value, self._viewer.dims
        if layer is None:
            raise InputError("Open an image first. There are some under File > Open Sample > photonbayes.")
        stack = stack_of(layer, self.axes.value)
        centre = np.array(dims.point)
        centre[list(dims.displayed)] = self._viewer.scene.camera.center[-len(dims.displayed) :]
        displayed = [dim - dims.ndim + layer.ndim for dim in dims.displayed[-2:]]
        camera = None if self.camera.value == Path() else Camera.load(str(self.camera.value))
        return Job(
            stack,
            plane_at(layer, centre.tolist(), displayed),
            self.level.value / 100,
            self.effort.value,
            camera,
        )

    def _progressed(self, stage: str, share: float) -> None:
        self.bar.setFormat(f"{stage}: %p %")
        self.bar.setValue(round(100 * share))

    def _show(self, job: Job, source: Image, maps: Maps) -> None:
        layers = self._viewer.layers
        origin = [0] * source.ndim if maps.region is None else [part.start for part in maps.region]
        suffix = "" if maps.region is None else " (preview)"
        added = []
        for kind, values in maps.values.items():
            name = f"{source.name} {kind}{suffix}"
            added += map_layers(source, kind, values, maps.limits[kind], name, origin)
        for layer in self._preview:
            if layer in layers:
                layers.remove(layer)
        layers.extend(added)
        self.inspector.follow(source, maps.posterior, job.level)
        self._preview = [] if maps.region is None else added
        model = maps.posterior.model
        lines = [f"Camera: {channel.detector}" for channel in model.channels]
        self.status.setText("\n".join(lines + [f"Warning: {note}" for note in model.notes]))

    def _failed(self, error: Exception) -> None:
        self.status.setText(f"Error: {error}")
        if not isinstance(error, PhotonBayesError):
            raise error  # napari shows the traceback.

    def _finished(self) -> None:
        if self._task is not None and self._task.cancelled:
            self.status.setText("Cancelled.")
        self._task = self._source = None
        self._set_busy(False)

    def _set_busy(self, busy: bool) -> None:
        self._form.enabled = not busy
        self.bar.setVisible(busy)
        self.button.setText("Cancel" if busy else "Denoise")
        self.button.setEnabled(True)
