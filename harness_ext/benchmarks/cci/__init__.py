"""The Conceptual Cultural Index (Ohashi and Iyatomi): data, prompts, parsing and scoring."""
