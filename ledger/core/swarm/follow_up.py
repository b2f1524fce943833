"""MOVED."""

from ledger.core.swarm.cards import FollowedUnits, origin_sentence
from ledger.core.swarm.cards import cards_meeting as chosen
from ledger.core.swarm.cards import follow_up_is_consistent as is_consistent
from ledger.core.swarm.cards import recorded_follow_up as as_recorded

__all__ = ["FollowedUnits", "as_recorded", "chosen", "is_consistent", "origin_sentence"]
