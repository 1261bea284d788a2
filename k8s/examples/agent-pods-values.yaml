# Lets the pods of agent-pods.yaml enrol with their ServiceAccount's token. Helm replaces a list as a whole, so
# keep all of your issuers in one values file.
identity:
  issuers:
    - name: cluster
      inCluster: true
      audience: arda
      rules:
        - claims: { sub: 'system:serviceaccount:arda:workers' }
          owner: default
          scopes: [host]
