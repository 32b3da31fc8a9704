"""Reading a run: its status, exports, pull requests, traces and replay."""
