# MinIO: an S3 store whose STS issues temporary credentials. Needs micromamba.
rm -rf "$home/minio"
micromamba create --quiet --yes --prefix "$home/minio" --channel conda-forge minio-server=2025.01.20.14.49.07
