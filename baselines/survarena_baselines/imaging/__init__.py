"""What is computed from a CT and its mask: radiomics, patches and convnets."""
