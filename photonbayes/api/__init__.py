"""What users hold: `fit`, `infer`, `Model`, `Posterior` and `Stream`."""
