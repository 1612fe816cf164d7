"""Speed, side by side with TorchXRayVision: python -m benchmarks --help"""
