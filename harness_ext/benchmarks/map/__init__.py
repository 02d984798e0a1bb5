"""The Inglehart-Welzel cultural map, on the axes of Tao et al. (2024)."""
