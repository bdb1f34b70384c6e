"""A deleted or edited message: `plan` finds all that was made from it, and `purge` erases that."""
