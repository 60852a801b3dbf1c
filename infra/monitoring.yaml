# One environment's alarms and dashboard, nested in template.yaml. docs/alarms.md says what to do for each alarm.
AWSTemplateFormatVersion: "2010-09-09"
Description: The alarms and the dashboard of SuperDispatch

Parameters:
  Environment: {Type: String}
  AlarmEmail: {Type: String, Default: ""}
  StaleSweepSeconds: {Type: Number}
  TasksChainId: {Type: String, Default: ""}
  Gateway: {Type: String}

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasTasks: !Not [!Equals [!Ref TasksChainId, ""]]

Resources:
  AlarmTopic:
    Type: AWS::SNS::Topic
    Properties: {TopicName: !Sub "superdispatch-${Environment}-alarms"}
  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: {TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail}

  StaleSweepAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-stale-sweep
      AlarmDescription: Sweeps have stopped. See docs/alarms.md.
      Namespace: SuperDispatch
      MetricName: SweepAge
      Dimensions: &environment [{Name: Environment, Value: !Ref Environment}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: !Ref StaleSweepSeconds
      # A function that cannot start reports no age at all.
      TreatMissingData: breaching
      AlarmActions: &notify [!Ref AlarmTopic]
  ProblemsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-problems
      AlarmDescription: Something stops or harms placing. Run `superdispatch status`.
      Namespace: SuperDispatch
      MetricName: Problems
      Dimensions: *environment
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      # When the list cannot be read at all, `stale-sweep` fires.
      TreatMissingData: notBreaching
      AlarmActions: *notify
  UnreadBoardsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-unread-boards
      AlarmDescription: Sweeps keep failing to read a board. See docs/alarms.md.
      Namespace: SuperDispatch
      MetricName: UnreadBoards
      Dimensions: *environment
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: *notify
  ForeignHoldsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-foreign-holds
      AlarmDescription: Another dispatcher is holding cards with our credential. See docs/alarms.md.
      Namespace: SuperDispatch
      MetricName: ForeignHolds
      Dimensions: *environment
      Statistic: Sum
      Period: 60
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: *notify
  # Each threshold of age lies above the longest delay that the queue's messages are sent with.
  CardQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-card-queue-age
      AlarmDescription: Card events and timers are waiting. See docs/alarms.md.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !Sub "superdispatch-${Environment}-cards"}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 360
      TreatMissingData: notBreaching
      AlarmActions: *notify
  TickQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-tick-queue-age
      AlarmDescription: Sweep ticks are waiting. See docs/alarms.md.
      Namespace: AWS/SQS
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{Name: QueueName, Value: !Sub "superdispatch-${Environment}-ticks"}]
      Statistic: Maximum
      Period: 60
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 300
      TreatMissingData: notBreaching
      AlarmActions: *notify
  CardDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-card-dead-letters
      AlarmDescription: A card event or timer failed five times. See docs/alarms.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !Sub "superdispatch-${Environment}-cards-dead"}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: *notify
  TickDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-tick-dead-letters
      AlarmDescription: A sweep tick failed five times. See docs/alarms.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !Sub "superdispatch-${Environment}-ticks-dead"}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: *notify
  TrainDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-train-dead-letters
      AlarmDescription: A training request failed five times. See docs/alarms.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !Sub "superdispatch-${Environment}-train-dead"}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: *notify
  TaskDeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasTasks
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-task-dead-letters
      AlarmDescription: A paid task's message failed five times. See docs/alarms.md.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !Sub "superdispatch-${Environment}-tasks-dead"}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: *notify
  PaymentChecksAlarm:
    Type: AWS::CloudWatch::Alarm
    Condition: HasTasks
    Properties:
      AlarmName: !Sub superdispatch-${Environment}-payment-checks
      AlarmDescription: The chain's node cannot be reached, or x402 payments are not being settled. See docs/alarms.md.
      Namespace: SuperDispatch
      MetricName: PaymentChecksFailed
      Dimensions: *environment
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 2
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: *notify

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: !Sub superdispatch-${Environment}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Ready to hold", "region": "${AWS::Region}", "period": 60, "stat": "p50", "metrics": [
              ["SuperDispatch", "ReadyToHold", "Environment", "${Environment}"],
              ["SuperDispatch", "ReadyToHold", "Environment", "${Environment}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Holds and outcomes", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["SuperDispatch", "Holds", "Environment", "${Environment}"],
              ["SuperDispatch", "Claimed", "Environment", "${Environment}"],
              ["SuperDispatch", "ClaimedByOther", "Environment", "${Environment}"],
              ["SuperDispatch", "Expired", "Environment", "${Environment}"],
              ["SuperDispatch", "Superseded", "Environment", "${Environment}"],
              ["SuperDispatch", "NotReserved", "Environment", "${Environment}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Waits and races", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["SuperDispatch", "Waits", "Environment", "${Environment}"],
              ["SuperDispatch", "LostRaces", "Environment", "${Environment}"],
              ["SuperDispatch", "RuleDefeated", "Environment", "${Environment}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Sweeps and faults", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["SuperDispatch", "Sweeps", "Environment", "${Environment}"],
              ["SuperDispatch", "Problems", "Environment", "${Environment}", {"stat": "Maximum"}],
              ["SuperDispatch", "UpstreamErrors", "Environment", "${Environment}"],
              ["SuperDispatch", "UnreadBoards", "Environment", "${Environment}"],
              ["SuperDispatch", "ForeignHolds", "Environment", "${Environment}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Sweep age", "region": "${AWS::Region}", "period": 60, "stat": "Maximum", "metrics": [
              ["SuperDispatch", "SweepAge", "Environment", "${Environment}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Oldest message", "region": "${AWS::Region}", "period": 60, "stat": "Maximum", "metrics": [
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "superdispatch-${Environment}-cards"],
              ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "superdispatch-${Environment}-ticks"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Function errors", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["AWS/Lambda", "Errors", "FunctionName", "superdispatch-${Environment}-relay"],
              ["AWS/Lambda", "Errors", "FunctionName", "superdispatch-${Environment}-card-ready"],
              ["AWS/Lambda", "Errors", "FunctionName", "superdispatch-${Environment}-sweep"],
              ["AWS/Lambda", "Errors", "FunctionName", "superdispatch-${Environment}-suggest"],
              ["AWS/Lambda", "Errors", "FunctionName", "superdispatch-${Environment}-train"],
              ["AWS/Lambda", "Errors", "FunctionName", "superdispatch-${Environment}-api"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Gateway", "region": "${AWS::Region}", "period": 60, "stat": "Sum", "metrics": [
              ["AWS/ApiGateway", "Count", "ApiId", "${Gateway}"],
              ["AWS/ApiGateway", "4xx", "ApiId", "${Gateway}"],
              ["AWS/ApiGateway", "5xx", "ApiId", "${Gateway}"]]}}
        ]}
