"""An experiment's settings, its DVC project and the files that pass between its stages."""
