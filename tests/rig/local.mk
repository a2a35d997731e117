EXTRA_DIST += tests/rig
