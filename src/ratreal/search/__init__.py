"""What proposes evidence. It may be wrong or unlucky, because `proofs` decides."""
