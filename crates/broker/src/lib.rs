//! Listeners, API handlers and the drivers that run the cores.
