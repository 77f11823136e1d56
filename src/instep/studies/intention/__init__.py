"""The study of Kobayashi et al.: ten pairs of levels in two simulations of pursuit."""
