"""The same work as a careful user of each library would write it.

An entry point takes strings, and returns a JSON object with the `seconds` that its work took. Modules import only
what they use, since imports count towards peak memory.
"""
