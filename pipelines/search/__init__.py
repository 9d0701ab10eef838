"""The race: who enters, what each trial is given, and how it runs on Ray Tune and Ray Train."""
