"""A transport turns one wire protocol into events. It knows no widget, and owns no process."""
