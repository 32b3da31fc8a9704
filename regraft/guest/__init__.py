"""The supervisor that runs inside every sandbox, where it is installed as `regraft_guest`.

It may import the standard library, h11 and its own modules. The runner trusts nothing it says.
"""
