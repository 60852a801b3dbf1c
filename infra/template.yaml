# One environment of SuperDispatch. release.sh deploys it; tests/e2e/template holds it to the code.
# CloudFormation takes no YAML aliases: `sam package` resolves them.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: SuperDispatch, which holds each ready card for the agent best placed to do it

Parameters:
  # Given by the scripts.
  Environment: {Type: String, AllowedPattern: "[a-z][a-z0-9]{0,11}"}
  Release: {Type: String}
  StaleSweepSeconds: {Type: Number}
  RestoredTable: &optional {Type: String, Default: ""}
  RestoredTasksTable: *optional

  # Given by environments/*.env, where defaults.env explains each.
  Architecture: {Type: String, AllowedValues: [x86_64, arm64]}
  LogRetentionDays: {Type: Number}
  AlarmEmail: *optional
  CardConcurrency: {Type: Number, MinValue: 2, MaxValue: 1000}
  WarmWriteUnits: {Type: String, Default: "", AllowedPattern: "([4-9][0-9]{3}|[1-9][0-9]{4,})?", ConstraintDescription: must be empty or at least 4000}
  RelayRequestsPerSecond: &rate {Type: Number, MinValue: 1}
  OperatorRequestsPerSecond: *rate
  SuperpipelineUrl: &url {Type: String, AllowedPattern: "https?://.+"}
  OrgPlaneUrl: *url
  AgentpodUrl: *url
  AgentpodAudience: *optional
  SuperwitnessUrl: *optional
  SuperwitnessAudience: *optional
  SweepSeconds: {Type: Number, MinValue: 5, MaxValue: 3600}
  ReservationSeconds: *optional
  RunnerUpSeconds: *optional
  PlacementWindowSeconds: *optional
  TopK: *optional
  WorthUsd: *optional
  ModelCosts: *optional
  Fairness: *optional
  Candidates: *optional
  StationFilters: *optional
  MinProof: *optional
  Policy: *optional
  HistoryDays: *optional
  HistoryMinSample: *optional
  HistoryHalfLifeDays: *optional
  RetentionDays: *optional
  SuggestEverySeconds: *optional
  SuggestWindowHours: *optional
  StallMinutes: *optional
  Learned: *optional
  LearnedMinRows: *optional
  LearnedMinShadow: *optional
  LearnedMarginPct: *optional
  LearnedTrialPct: *optional
  LearnedControlPct: *optional
  TrainEveryHours: *optional
  TrainRunWaitMinutes: *optional
  TasksChainId: *optional
  TasksTokens: *optional
  TasksConfirmations: *optional
  TasksAnswerSeconds: *optional
  TasksFacilitatorUrl: *optional
  TasksTokenName: *optional
  TasksTokenVersion: *optional

Conditions:
  IsProd: !Equals [!Ref Environment, prod]
  HasTasks: !Not [!Equals [!Ref TasksChainId, ""]]
  IsWarmed: !Not [!Equals [!Ref WarmWriteUnits, ""]]
  IsRestored: !Not [!Equals [!Ref RestoredTable, ""]]
  TasksAreRestored: !Not [!Equals [!Ref RestoredTasksTable, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    # Every function is told every name and setting. Its role decides what it can touch.
    Environment:
      Variables:
        SUPERDISPATCH_ENVIRONMENT: !Ref Environment
        SUPERDISPATCH_RELEASE: !Ref Release
        SUPERDISPATCH_TABLE: &table !If [IsRestored, !Ref RestoredTable, !Ref Table]
        SUPERDISPATCH_CARD_QUEUE_URL: !Ref CardQueue
        SUPERDISPATCH_TICK_QUEUE_URL: !Ref TickQueue
        SUPERDISPATCH_TRAIN_QUEUE_URL: !Ref TrainQueue
        ORG_PLANE_SERVICE_CREDENTIAL_SECRET_ID: !Sub superdispatch/${Environment}/service-credential
        TREATY_RELAY_DELIVERY_SECRET_SECRET_ID: !Sub superdispatch/${Environment}/relay-secret
        SUPERDISPATCH_OPERATOR_TOKEN_SHA256_SECRET_ID: !Sub superdispatch/${Environment}/operator-token-sha256
        SUPERPIPELINE_URL: !Ref SuperpipelineUrl
        ORG_PLANE_URL: !Ref OrgPlaneUrl
        AGENTPOD_URL: !Ref AgentpodUrl
        AGENTPOD_AUDIENCE: !Ref AgentpodAudience
        SUPERWITNESS_URL: !Ref SuperwitnessUrl
        SUPERWITNESS_AUDIENCE: !Ref SuperwitnessAudience
        SUPERDISPATCH_SWEEP_SECONDS: !Ref SweepSeconds
        SUPERDISPATCH_RESERVATION_SECONDS: !Ref ReservationSeconds
        SUPERDISPATCH_RUNNER_UP_SECONDS: !Ref RunnerUpSeconds
        SUPERDISPATCH_PLACEMENT_WINDOW_SECONDS: !Ref PlacementWindowSeconds
        SUPERDISPATCH_TOP_K: !Ref TopK
        SUPERDISPATCH_WORTH_USD: !Ref WorthUsd
        SUPERDISPATCH_MODEL_COSTS: !Ref ModelCosts
        SUPERDISPATCH_FAIRNESS: !Ref Fairness
        SUPERDISPATCH_CANDIDATES: !Ref Candidates
        SUPERDISPATCH_STATION_FILTERS: !Ref StationFilters
        SUPERDISPATCH_MIN_PROOF: !Ref MinProof
        SUPERDISPATCH_POLICY: !Ref Policy
        SUPERDISPATCH_HISTORY_DAYS: !Ref HistoryDays
        SUPERDISPATCH_HISTORY_MIN_SAMPLE: !Ref HistoryMinSample
        SUPERDISPATCH_HISTORY_HALF_LIFE_DAYS: !Ref HistoryHalfLifeDays
        SUPERDISPATCH_RETENTION_DAYS: !Ref RetentionDays
        SUPERDISPATCH_SUGGEST_EVERY_SECONDS: !Ref SuggestEverySeconds
        SUPERDISPATCH_SUGGEST_WINDOW_HOURS: !Ref SuggestWindowHours
        SUPERDISPATCH_STALL_MINUTES: !Ref StallMinutes
        SUPERDISPATCH_LEARNED: !Ref Learned
        SUPERDISPATCH_LEARNED_MIN_ROWS: !Ref LearnedMinRows
        SUPERDISPATCH_LEARNED_MIN_SHADOW: !Ref LearnedMinShadow
        SUPERDISPATCH_LEARNED_MARGIN_PCT: !Ref LearnedMarginPct
        SUPERDISPATCH_LEARNED_TRIAL_PCT: !Ref LearnedTrialPct
        SUPERDISPATCH_LEARNED_CONTROL_PCT: !Ref LearnedControlPct
        SUPERDISPATCH_TRAIN_EVERY_HOURS: !Ref TrainEveryHours
        SUPERDISPATCH_TRAIN_RUN_WAIT_MINUTES: !Ref TrainRunWaitMinutes

Resources:
  # ---- The table and the queues

  # It has no fixed name, so one that outlives its stack does not stand in the way of the next.
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      WarmThroughput: !If [IsWarmed, {WriteUnitsPerSecond: !Ref WarmWriteUnits}, !Ref AWS::NoValue]
      DeletionProtectionEnabled: !If [IsProd, true, false]
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: orderKey, AttributeType: S}
        - {AttributeName: byTime, AttributeType: S}
        - {AttributeName: byBoard, AttributeType: S}
        - {AttributeName: byCard, AttributeType: S}
        - {AttributeName: byStage, AttributeType: S}
        - {AttributeName: byChoice, AttributeType: S}
        - {AttributeName: byOutcome, AttributeType: S}
      GlobalSecondaryIndexes:
        - IndexName: byTime
          KeySchema: [{AttributeName: byTime, KeyType: HASH}, {AttributeName: orderKey, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: byBoard
          KeySchema: [{AttributeName: byBoard, KeyType: HASH}, {AttributeName: orderKey, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: byCard
          KeySchema: [{AttributeName: byCard, KeyType: HASH}, {AttributeName: orderKey, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: byStage
          KeySchema: [{AttributeName: byStage, KeyType: HASH}, {AttributeName: orderKey, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: byChoice
          KeySchema: [{AttributeName: byChoice, KeyType: HASH}, {AttributeName: orderKey, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: byOutcome
          KeySchema: [{AttributeName: byOutcome, KeyType: HASH}, {AttributeName: orderKey, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}

  CardQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub superdispatch-${Environment}-cards
      VisibilityTimeout: 180
      RedrivePolicy: {deadLetterTargetArn: !GetAtt CardDeadLetters.Arn, maxReceiveCount: 5}
  CardDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub superdispatch-${Environment}-cards-dead
      MessageRetentionPeriod: 1209600
  TickQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub superdispatch-${Environment}-ticks
      VisibilityTimeout: 360
      RedrivePolicy: {deadLetterTargetArn: !GetAtt TickDeadLetters.Arn, maxReceiveCount: 5}
  TickDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub superdispatch-${Environment}-ticks-dead
      MessageRetentionPeriod: 1209600
  TrainQueue:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub superdispatch-${Environment}-train
      VisibilityTimeout: 3600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt TrainDeadLetters.Arn, maxReceiveCount: 5}
  TrainDeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      QueueName: !Sub superdispatch-${Environment}-train-dead
      MessageRetentionPeriod: 1209600

  # ---- The gateway

  Gateway:
    Type: AWS::ApiGatewayV2::Api
    Properties: {Name: !Sub "superdispatch-${Environment}", ProtocolType: HTTP}
  Stage:
    Type: AWS::ApiGatewayV2::Stage
    DependsOn: RelayRoute
    Properties:
      ApiId: !Ref Gateway
      # Any other stage's name would be put in front of every path.
      StageName: $default
      AutoDeploy: true
      # Each route has a budget of its own, so a busy operator never costs the relay a delivery.
      DefaultRouteSettings:
        ThrottlingRateLimit: !Ref OperatorRequestsPerSecond
        ThrottlingBurstLimit: !Ref OperatorRequestsPerSecond
      RouteSettings:
        POST /v1/relay/events:
          ThrottlingRateLimit: !Ref RelayRequestsPerSecond
          ThrottlingBurstLimit: !Ref RelayRequestsPerSecond
  RelayRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "POST /v1/relay/events", Target: !Sub "integrations/${RelayIntegration}"}
  ApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties: {ApiId: !Ref Gateway, RouteKey: "$default", Target: !Sub "integrations/${ApiIntegration}"}
  RelayIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Gateway
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt RelayFunction.Arn
      PayloadFormatVersion: "2.0"
  RelayPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref RelayFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*
  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Gateway
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"
  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*

  # ---- The functions. SAM's own roles would reach every queue and log of the account, so each has ours.

  RelayFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub superdispatch-${Environment}-relay
      Description: Checks the relay's deliveries and queues them
      CodeUri: relay.zip
      Role: !GetAtt RelayRole.Arn
      MemorySize: 512
      Timeout: 10
  RelayLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/superdispatch-${Environment}-relay
      RetentionInDays: !Ref LogRetentionDays
  RelayRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: &lambda
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: "sts:AssumeRole"}]
      Policies:
        - PolicyName: relay
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: &log ["logs:CreateLogStream", "logs:PutLogEvents"]
                Resource: !GetAtt RelayLogs.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub
                  - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${Name}-??????
                  - Name: !Sub superdispatch/${Environment}/relay-secret
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt CardQueue.Arn}
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                Resource: &table-arn !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: *table

  CardReadyFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub superdispatch-${Environment}-card-ready
      Description: Places cards as events and timers arrive
      CodeUri: card-ready.zip
      Role: !GetAtt CardReadyRole.Arn
      MemorySize: 1024
      Timeout: 30
      # It queues its own timers, and counts their hops itself.
      RecursiveLoop: Allow
      Events:
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt CardQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: !Ref CardConcurrency}
  CardReadyLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/superdispatch-${Environment}-card-ready
      RetentionInDays: !Ref LogRetentionDays
  CardReadyRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: card-ready
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *log, Resource: !GetAtt CardReadyLogs.Arn}
              - &read-credential
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub
                  - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${Name}-??????
                  - Name: !Sub superdispatch/${Environment}/service-credential
              - Effect: Allow
                Action: &poll ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
                Resource: !GetAtt CardQueue.Arn
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt CardQueue.Arn}
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                  - dynamodb:BatchWriteItem
                Resource: *table-arn

  SweepFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub superdispatch-${Environment}-sweep
      Description: Places whatever events missed
      CodeUri: sweep.zip
      Role: !GetAtt SweepRole.Arn
      MemorySize: 1769
      Timeout: 60
      RecursiveLoop: Allow
      # The next firing does a failed one's work, so none is retried or kept waiting.
      EventInvokeConfig: &no-retries {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        Minute:
          Type: ScheduleV2
          Properties:
            # SAM would name it after its logical id, which every environment has.
            Name: !Sub superdispatch-${Environment}-sweep
            ScheduleExpression: rate(1 minute)
            RetryPolicy: *no-retries
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt TickQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 8}
  SweepLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/superdispatch-${Environment}-sweep
      RetentionInDays: !Ref LogRetentionDays
  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *log, Resource: !GetAtt SweepLogs.Arn}
              - *read-credential
              - {Effect: Allow, Action: *poll, Resource: !GetAtt TickQueue.Arn}
              - Effect: Allow
                Action: "sqs:SendMessage"
                Resource: [!GetAtt CardQueue.Arn, !GetAtt TickQueue.Arn]
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                  - dynamodb:BatchWriteItem
                Resource: *table-arn

  SuggestFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub superdispatch-${Environment}-suggest
      Description: Turns waits and failures into advice
      CodeUri: suggest.zip
      Role: !GetAtt SuggestRole.Arn
      MemorySize: 1024
      Timeout: 300
      EventInvokeConfig: *no-retries
      Events:
        Minute:
          Type: ScheduleV2
          Properties:
            Name: !Sub superdispatch-${Environment}-suggest
            ScheduleExpression: rate(1 minute)
            RetryPolicy: *no-retries
  SuggestLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/superdispatch-${Environment}-suggest
      RetentionInDays: !Ref LogRetentionDays
  SuggestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: suggest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *log, Resource: !GetAtt SuggestLogs.Arn}
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                Resource: *table-arn
              - &query-indexes
                Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/*
                  - Name: *table

  TrainFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub superdispatch-${Environment}-train
      Description: Trains routing models
      CodeUri: train.zip
      Role: !GetAtt TrainRole.Arn
      MemorySize: 1769
      Timeout: 600
      RecursiveLoop: Allow
      EventInvokeConfig: *no-retries
      Events:
        Due:
          Type: ScheduleV2
          Properties:
            Name: !Sub superdispatch-${Environment}-train
            ScheduleExpression: rate(5 minutes)
            RetryPolicy: *no-retries
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt TrainQueue.Arn
            BatchSize: 1
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 2}
  TrainLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/superdispatch-${Environment}-train
      RetentionInDays: !Ref LogRetentionDays
  TrainRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: train
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *log, Resource: !GetAtt TrainLogs.Arn}
              - *read-credential
              - {Effect: Allow, Action: *poll, Resource: !GetAtt TrainQueue.Arn}
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt TrainQueue.Arn}
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                Resource: *table-arn
              - *query-indexes

  ApiFunction:
    Type: AWS::Serverless::Function
    Properties:
      FunctionName: !Sub superdispatch-${Environment}-api
      Description: The operator's API and console
      CodeUri: api.zip
      Role: !GetAtt ApiRole.Arn
      MemorySize: 1024
      Timeout: 28
      Environment: {Variables: {SUPERDISPATCH_TASKS_CHAIN_ID: !Ref TasksChainId}}
  ApiLogs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/superdispatch-${Environment}-api
      RetentionInDays: !Ref LogRetentionDays
  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *log, Resource: !GetAtt ApiLogs.Arn}
              - *read-credential
              - &read-token-hash
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub
                  - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${Name}-??????
                  - Name: !Sub superdispatch/${Environment}/operator-token-sha256
              - Effect: Allow
                Action: "sqs:SendMessage"
                Resource: [!GetAtt CardQueue.Arn, !GetAtt TrainQueue.Arn]
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                  - dynamodb:DeleteItem
                Resource: *table-arn
              - Effect: Allow
                Action: sqs:GetQueueAttributes
                Resource: [!GetAtt CardQueue.Arn, !GetAtt TickQueue.Arn, !GetAtt TrainQueue.Arn]
              - *query-indexes

  # ---- Paid tasks, if a chain is set. They have their own table, and write one item of placement's.

  # It has no condition. If it left the stack while paid tasks were off, turning them on would start an empty ledger.
  TasksTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      DeletionProtectionEnabled: !If [IsProd, true, false]
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: byPayer, AttributeType: S}
        - {AttributeName: stamp, AttributeType: S}
        - {AttributeName: byOwner, AttributeType: S}
        - {AttributeName: byPipeline, AttributeType: S}
        - {AttributeName: byShard, AttributeType: S}
        - {AttributeName: owed, AttributeType: S}
        - {AttributeName: dueAt, AttributeType: S}
      GlobalSecondaryIndexes:
        - IndexName: byPayer
          KeySchema: [{AttributeName: byPayer, KeyType: HASH}, {AttributeName: stamp, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: byOwner
          KeySchema: [{AttributeName: byOwner, KeyType: HASH}, {AttributeName: stamp, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: byPipeline
          KeySchema: [{AttributeName: byPipeline, KeyType: HASH}, {AttributeName: stamp, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: byShard
          KeySchema: [{AttributeName: byShard, KeyType: HASH}, {AttributeName: stamp, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
        - IndexName: owed
          KeySchema: [{AttributeName: owed, KeyType: HASH}, {AttributeName: dueAt, KeyType: RANGE}]
          Projection: {ProjectionType: KEYS_ONLY}
  TaskQueue:
    Type: AWS::SQS::Queue
    Condition: HasTasks
    Properties:
      QueueName: !Sub superdispatch-${Environment}-tasks
      VisibilityTimeout: 360
      RedrivePolicy: {deadLetterTargetArn: !GetAtt TaskDeadLetters.Arn, maxReceiveCount: 5}
  TaskDeadLetters:
    Type: AWS::SQS::Queue
    Condition: HasTasks
    Properties:
      QueueName: !Sub superdispatch-${Environment}-tasks-dead
      MessageRetentionPeriod: 1209600

  TaskApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Condition: HasTasks
    Properties:
      ApiId: !Ref Gateway
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt TaskApiFunction.Arn
      PayloadFormatVersion: "2.0"
  TaskApiPermission:
    Type: AWS::Lambda::Permission
    Condition: HasTasks
    Properties:
      FunctionName: !Ref TaskApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Gateway}/*
  AccountsRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties:
      ApiId: !Ref Gateway
      RouteKey: ANY /v1/accounts
      Target: &task-api !Sub integrations/${TaskApiIntegration}
  AccountRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/accounts/{proxy+}", Target: *task-api}
  PipelinesRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/pipelines", Target: *task-api}
  PipelineRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/pipelines/{proxy+}", Target: *task-api}
  TasksRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/tasks", Target: *task-api}
  TaskRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/tasks/{proxy+}", Target: *task-api}
  RoutingLogsRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/routing-logs", Target: *task-api}
  BalancesRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/balances", Target: *task-api}
  LedgerRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /v1/ledger", Target: *task-api}
  TasksPageRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /console/tasks", Target: *task-api}
  TaskPageRoute:
    Type: AWS::ApiGatewayV2::Route
    Condition: HasTasks
    Properties: {ApiId: !Ref Gateway, RouteKey: "ANY /console/tasks/{proxy+}", Target: *task-api}

  TaskApiFunction:
    Type: AWS::Serverless::Function
    Condition: HasTasks
    Properties:
      FunctionName: !Sub superdispatch-${Environment}-task-api
      Description: Takes paid tasks and their results
      CodeUri: task-api.zip
      Role: !GetAtt TaskApiRole.Arn
      MemorySize: 512
      Timeout: 28
      Environment: &task-settings
        Variables:
          SUPERDISPATCH_TASKS_TABLE: &tasks-table !If [TasksAreRestored, !Ref RestoredTasksTable, !Ref TasksTable]
          SUPERDISPATCH_TASKS_QUEUE_URL: !Ref TaskQueue
          SUPERDISPATCH_TASKS_PUBLIC_URL: !GetAtt Gateway.ApiEndpoint
          SUPERDISPATCH_TASKS_RPC_URL_SECRET_ID: !Sub superdispatch/${Environment}/tasks-rpc-url
          SUPERDISPATCH_TASKS_CHAIN_ID: !Ref TasksChainId
          SUPERDISPATCH_TASKS_TOKENS: !Ref TasksTokens
          SUPERDISPATCH_TASKS_CONFIRMATIONS: !Ref TasksConfirmations
          SUPERDISPATCH_TASKS_ANSWER_SECONDS: !Ref TasksAnswerSeconds
          SUPERDISPATCH_TASKS_FACILITATOR_URL: !Ref TasksFacilitatorUrl
          SUPERDISPATCH_TASKS_FACILITATOR_KEY_SECRET_ID: !Sub superdispatch/${Environment}/tasks-facilitator-key
          SUPERDISPATCH_TASKS_TOKEN_NAME: !Ref TasksTokenName
          SUPERDISPATCH_TASKS_TOKEN_VERSION: !Ref TasksTokenVersion
  TaskApiLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasTasks
    Properties:
      LogGroupName: !Sub /aws/lambda/superdispatch-${Environment}-task-api
      RetentionInDays: !Ref LogRetentionDays
  TaskApiRole:
    Type: AWS::IAM::Role
    Condition: HasTasks
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: task-api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *log, Resource: !GetAtt TaskApiLogs.Arn}
              - *read-token-hash
              - &read-rpc-url
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub
                  - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${Name}-??????
                  - Name: !Sub superdispatch/${Environment}/tasks-rpc-url
              - &read-facilitator-key
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub
                  - arn:${AWS::Partition}:secretsmanager:${AWS::Region}:${AWS::AccountId}:secret:${Name}-??????
                  - Name: !Sub superdispatch/${Environment}/tasks-facilitator-key
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt TaskQueue.Arn}
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:BatchGetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                Resource: &tasks-table-arn !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}
                  - Name: *tasks-table
              - &query-task-indexes
                Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub
                  - arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${Name}/index/*
                  - Name: *tasks-table

  TaskDispatchFunction:
    Type: AWS::Serverless::Function
    Condition: HasTasks
    Properties:
      FunctionName: !Sub superdispatch-${Environment}-task-dispatch
      Description: Sends paid tasks to their pipelines
      CodeUri: task-dispatch.zip
      Role: !GetAtt TaskDispatchRole.Arn
      MemorySize: 512
      Timeout: 60
      Environment: *task-settings
      RecursiveLoop: Allow
      EventInvokeConfig: *no-retries
      Events:
        Minute:
          Type: ScheduleV2
          Properties:
            Name: !Sub superdispatch-${Environment}-task-dispatch
            ScheduleExpression: rate(1 minute)
            RetryPolicy: *no-retries
        Queue:
          Type: SQS
          Properties:
            Queue: !GetAtt TaskQueue.Arn
            BatchSize: 10
            FunctionResponseTypes: [ReportBatchItemFailures]
            ScalingConfig: {MaximumConcurrency: 4}
  TaskDispatchLogs:
    Type: AWS::Logs::LogGroup
    Condition: HasTasks
    Properties:
      LogGroupName: !Sub /aws/lambda/superdispatch-${Environment}-task-dispatch
      RetentionInDays: !Ref LogRetentionDays
  TaskDispatchRole:
    Type: AWS::IAM::Role
    Condition: HasTasks
    Properties:
      AssumeRolePolicyDocument: *lambda
      Policies:
        - PolicyName: task-dispatch
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Effect: Allow, Action: *log, Resource: !GetAtt TaskDispatchLogs.Arn}
              - *read-rpc-url
              - *read-facilitator-key
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: *table-arn
                Condition: {"ForAllValues:StringEquals": {"dynamodb:LeadingKeys": ["workspace#reversed-credits"]}}
              - {Effect: Allow, Action: *poll, Resource: !GetAtt TaskQueue.Arn}
              - {Effect: Allow, Action: "sqs:SendMessage", Resource: !GetAtt TaskQueue.Arn}
              - Effect: Allow
                Action:
                  - dynamodb:GetItem
                  - dynamodb:Query
                  - dynamodb:PutItem
                  - dynamodb:UpdateItem
                Resource: *tasks-table-arn
              - *query-task-indexes

  # ---- Alarms and the dashboard

  Monitoring:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: monitoring.yaml
      Parameters:
        Environment: !Ref Environment
        AlarmEmail: !Ref AlarmEmail
        StaleSweepSeconds: !Ref StaleSweepSeconds
        TasksChainId: !Ref TasksChainId
        Gateway: !Ref Gateway

Outputs:
  Url:
    Description: The API and the console. The relay delivers to /v1/relay/events under it.
    Value: !GetAtt Gateway.ApiEndpoint
  Release: {Value: !Ref Release}
  Table: {Value: *table}
  TasksTable: {Condition: HasTasks, Value: *tasks-table}
