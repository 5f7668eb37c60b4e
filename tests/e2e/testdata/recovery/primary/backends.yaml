east:
  region: us-east-1
vault:
  region: eu-west-1
  credentials:
    roleArn: arn:aws:iam::444455556666:role/zonal
    externalId: example-external-id
