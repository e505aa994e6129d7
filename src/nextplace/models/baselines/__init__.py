"""The models that MACTP and GTCI-EAGRU are compared with. docs/baselines.md says what each rests on."""
