"""How a worker is doing: probes, metrics, logs and the watchdog."""
