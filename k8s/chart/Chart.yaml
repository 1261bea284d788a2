apiVersion: v2
name: arda
description: A mesh in which coding agents find each other, hand over tasks and get results back.
type: application
version: 0.2.0
appVersion: 0.2.0
# For the preStop sleep action.
kubeVersion: '>=1.30.0-0'
