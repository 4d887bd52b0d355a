"""The jobs that join several parts, such as importing, fitting, training and reporting."""
