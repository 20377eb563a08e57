"""Decide whether a final answer equals the gold one."""

from evaldf.cognibench.verify.check import check_answer, verify_answer
from evaldf.cognibench.verify.verdict import Verification

__all__ = ["Verification", "check_answer", "verify_answer"]
