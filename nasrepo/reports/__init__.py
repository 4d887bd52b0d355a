"""The audit, the HTML report, drawings and plots. Internal: programs import `nasrepo`."""
