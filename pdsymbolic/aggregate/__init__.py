"""From records to symbolic columns: specs, a plan, mergeable states, and their drivers."""

from pdsymbolic.aggregate.api import to_symbolic
from pdsymbolic.aggregate.specs import as_histogram, as_interval, as_modal, as_set

__all__ = ["as_histogram", "as_interval", "as_modal", "as_set", "to_symbolic"]
