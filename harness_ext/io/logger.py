"""The logger for all of the package's messages."""

import logging

# lm-eval's command shows only the messages of loggers below its own.
logger = logging.getLogger("lm_eval.harness_ext")
