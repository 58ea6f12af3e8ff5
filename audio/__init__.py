"""Audio degradations, their classical estimates, detection, rendering and metrics."""
