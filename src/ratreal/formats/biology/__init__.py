"""SBML models and PEtab problems, read as studies."""
