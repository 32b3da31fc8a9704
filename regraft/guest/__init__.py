"""The supervisor that runs inside every sandbox, where it is installed as `regraft_guest`.

It may use the standard library and relative imports only. The runner trusts nothing it says.
"""
