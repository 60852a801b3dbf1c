# What the environments of one account and region share. Deploy it once, as superdispatch-account.
AWSTemplateFormatVersion: "2010-09-09"
Description: The release bucket and the roles that release SuperDispatch

Parameters:
  Repository:
    Type: String
    Default: ""
    Description: The GitHub repository, as owner/name, whose workflows may release. Empty for none.

Conditions:
  HasRepository: !Not [!Equals [!Ref Repository, ""]]

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    Properties:
      VersioningConfiguration: {Status: Enabled}
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}

  # CloudFormation makes the environments as this role. It writes roles, so treat who may pass it as an administrator.
  DeployRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: cloudformation.amazonaws.com}, Action: "sts:AssumeRole"}]
      ManagedPolicyArns: [!Sub "arn:${AWS::Partition}:iam::aws:policy/PowerUserAccess"]
      Policies:
        - PolicyName: roles
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: ["iam:*Role", "iam:*RolePolicy", "iam:ListRolePolicies", "iam:ListAttachedRolePolicies"]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/superdispatch-*

  # What release.sh, smoke.sh and rollback.sh do themselves, doctor's reads included.
  ReleaseRole:
    Type: AWS::IAM::Role
    Condition: HasRepository
    Properties:
      MaxSessionDuration: 7200
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRoleWithWebIdentity
            Principal:
              Federated: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/token.actions.githubusercontent.com
            Condition:
              StringEquals: {"token.actions.githubusercontent.com:aud": sts.amazonaws.com}
              StringLike: {"token.actions.githubusercontent.com:sub": !Sub "repo:${Repository}:environment:*"}
      Policies:
        - PolicyName: release
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: "iam:PassRole", Resource: !GetAtt DeployRole.Arn}
              - Effect: Allow
                Action: ["s3:GetObject", "s3:PutObject", "s3:ListBucket"]
                Resource: [!GetAtt Bucket.Arn, !Sub "${Bucket.Arn}/*"]
              - Effect: Allow
                Action: ["cloudformation:*ChangeSet", "cloudformation:Describe*", "cloudformation:GetTemplate*"]
                Resource:
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:${AWS::AccountId}:stack/superdispatch-*
                  - !Sub arn:${AWS::Partition}:cloudformation:${AWS::Region}:aws:transform/Serverless-2016-10-31
              - Effect: Allow
                Action: ["lambda:GetFunctionConfiguration", "lambda:InvokeFunction"]
                Resource: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:superdispatch-*
              - Effect: Allow
                Action: ["dynamodb:CreateBackup", "dynamodb:GetItem", "dynamodb:BatchGetItem", "dynamodb:Query"]
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/superdispatch-*
              # `doctor` writes one item, to show that the table takes writes.
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/superdispatch-*
                Condition:
                  ForAllValues:StringEquals: {"dynamodb:LeadingKeys": ["workspace#write-probe"]}
              - Effect: Allow
                Action: sqs:GetQueueAttributes
                Resource: !Sub arn:${AWS::Partition}:sqs:${AWS::Region}:${AWS::AccountId}:superdispatch-*
              - Effect: Allow
                Action: secretsmanager:DescribeSecret
                Resource: !Sub arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:superdispatch/*
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub
                  arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:superdispatch/*/service-credential-*

Outputs:
  Bucket: {Value: !Ref Bucket}
  DeployRole: {Value: !GetAtt DeployRole.Arn}
  ReleaseRole: {Condition: HasRepository, Value: !GetAtt ReleaseRole.Arn}
