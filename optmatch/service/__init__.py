"""The HTTP service, which plans queues and predicts matches with the current champion."""
