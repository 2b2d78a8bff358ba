//! Statistics, plots and reports.
