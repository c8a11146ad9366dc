"""O-RAN's forms, as pure functions: a KPM indication becomes a `cell` report, and its decision becomes PRB quotas."""
