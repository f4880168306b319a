# A newer Node.js than the product needs, for tools that require one. Needs micromamba.
rm -rf "$home/node"
micromamba create --quiet --yes --prefix "$home/node" --channel conda-forge nodejs=24
