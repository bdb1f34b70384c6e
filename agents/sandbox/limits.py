"""The fixed caps on one run. Time and memory are settings."""

MB = 1024 * 1024

# A spreadsheet is unpacked to several times its size while it is being written.
DISK_BYTES = 500 * MB
# Enough to unpack an archive, and few enough to count and delete in an instant.
DISK_ENTRIES = 1000
# Far more than any library's pool, and far fewer than would exhaust the machine's process ids.
THREADS = 256
OPEN_FILES = 256

# Code that prints this much is in a runaway loop.
PRINTED_BYTES = 10 * MB
# The output goes to a model, so only its start and its end are kept.
OUTPUT_BYTES = 12_000
ERROR_CHARS = 2000
# Some fifty chat messages. Anything longer belongs in a file.
ANSWER_CHARS = 100_000
NOTES = 20
NOTE_CHARS = 1000

# Each file becomes an upload in the thread.
RETURNED_FILES = 20
# Room for a cleaned copy of the largest upload. The bot holds these bytes in memory.
RETURNED_BYTES = 100 * MB
# Slack and Discord both accept an image description of this length.
ALT_CHARS = 1000
LINKS = 200  # Addresses that code typed into its files, and that are checked.

# Code that needs more is querying in a loop, and each query is kept as evidence.
QUERIES = 50
# Room for the longest query that a database takes, at four bytes a character.
QUERY_BYTES = 500_000
# A run's clock stops while it waits for queries, for this long in all. It holds one of the sandbox's slots meanwhile.
QUERY_SECONDS = 300
