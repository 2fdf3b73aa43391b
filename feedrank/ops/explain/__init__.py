"""Why a slate is as it is."""
