east:
  region: us-east-1
europe:
  region: eu-west-1
partner:
  region: us-west-2
  credentials: {accessKeyId: partner-key, secretAccessKey: dummy}
  topologySelector:
    - matchLabelExpressions:
        - {key: topology.ebs.csi.aws.com/account, values: ["444455556666"]}
