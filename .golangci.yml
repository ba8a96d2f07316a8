version: "2"
run:
  build-tags: [cluster, integration]
  timeout: 20m
linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - gocritic
    - gosec
    - misspell
    - nolintlint
    - revive
    - testifylint
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    depguard:
      rules:
        node-plugin:
          files: ["**/pkg/csi/**", "**/cmd/csi-node/**", "**/pkg/listener/v1alpha1/**", "**/internal/{certrequest,volumecontent,volumefiles}/**", "!$test"]
          deny:
            - {pkg: k8s.io/api/, desc: it would double the node plugin's memory}
            - {pkg: sigs.k8s.io/controller-runtime, desc: it would double the node plugin's memory}
            - {pkg: github.com/miekg/dns, desc: only the controller looks names up}
        # docs/design.md shows the layers. A folder imports only from those below it.
        below-the-programs:
          files: ["**/internal/decide/**", "**/pkg/address/**", "!$test"]
          deny:
            - {pkg: github.com/listener-csi/listener-csi/pkg/listener/controller, desc: decisions know no controller}
            - {pkg: github.com/listener-csi/listener-csi/pkg/csi, desc: decisions know no node plugin}
        below-the-decisions:
          files: ["**/pkg/address/**", "**/pkg/csi/**", "**/pkg/listener/v1alpha1/**", "**/internal/{route,certmanager,certrequest,configfile,logging,placeholder,reboot,volumecontent,volumefiles}/**", "!$test"]
          deny:
            - {pkg: github.com/listener-csi/listener-csi/internal/decide, desc: it is a higher layer}
        # Each part of the controller imports only those before it. No reconciler imports another, but for listener and sharedlb, and pod and certificate.
        store:
          files: ["**/controller/internal/store/**"]
          list-mode: lax
          deny: &other-parts [{pkg: github.com/listener-csi/listener-csi/pkg/listener/controller/internal/, desc: see the package controller for the order of its parts}]
        loop:
          files: ["**/controller/internal/loop/**"]
          list-mode: lax
          deny: *other-parts
          allow: [&store github.com/listener-csi/listener-csi/pkg/listener/controller/internal/store]
        write:
          files: ["**/controller/internal/write/**"]
          list-mode: lax
          deny: *other-parts
          allow: [*store, &loop github.com/listener-csi/listener-csi/pkg/listener/controller/internal/loop]
        lookup:
          files: ["**/controller/internal/lookup/**"]
          list-mode: lax
          deny: *other-parts
          allow: [*store, *loop]
        reconcilers:
          files: ["**/controller/internal/{certificate,claim,class,group,lifetime,sharedlb}/**"]
          list-mode: lax
          deny: *other-parts
          allow: [*store, *loop, &write github.com/listener-csi/listener-csi/pkg/listener/controller/internal/write, &lookup github.com/listener-csi/listener-csi/pkg/listener/controller/internal/lookup]
        listener:
          files: ["**/controller/internal/listener/**"]
          list-mode: lax
          deny: *other-parts
          allow: [*store, *loop, *write, *lookup, github.com/listener-csi/listener-csi/pkg/listener/controller/internal/sharedlb]
        pod:
          files: ["**/controller/internal/pod/**"]
          list-mode: lax
          deny: *other-parts
          allow: [*store, *loop, *write, *lookup, github.com/listener-csi/listener-csi/pkg/listener/controller/internal/certificate]
        plugin-commands:
          files: ["**/cmd/kubectl-listener/internal/**"]
          deny:
            - {pkg: github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/ca, desc: only the program imports a command}
            - {pkg: github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/check, desc: only the program imports a command}
            - {pkg: github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/endpoints, desc: only the program imports a command}
            - {pkg: github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/exposure, desc: only the program imports a command}
            - {pkg: github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/why, desc: only the program imports a command}
        below-the-diagnosis:
          files: ["**/cmd/kubectl-listener/internal/{kube,output}/**"]
          deny:
            - {pkg: github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/diagnosis, desc: it is a higher layer}
        product:
          files: ["**/cmd/**", "**/pkg/**", "**/internal/**", "!$test"]
          deny:
            - {pkg: github.com/listener-csi/listener-csi/test, desc: the product uses no test code}
            - {pkg: github.com/listener-csi/listener-csi/cmd/kubectl-listener/internal/kubetest, desc: the product uses no test code}
        pure:
          files: ["**/internal/decide/**", "**/pkg/address/*.go", "!$test"]
          deny:
            - {pkg: os, desc: decisions use no file system}
            - {pkg: sigs.k8s.io/controller-runtime, desc: decisions use no client}
    forbidigo:
      forbid:
        - pattern: '(^|\.)Kind(ClusterIP|NodePort|HostPort|LoadBalancer|SharedLoadBalancer|Route|TLSRoute|HTTPRoute)$'
          msg: ask the way in, and not which one it is (see internal/decide/exposure/way.go)
        - pattern: '^(time|metav1)\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$'
          msg: decisions use no clock
    testifylint:
      disable: [require-error] # A table goes on to its next row.
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests and tools run programs and open files that they name themselves, and draw seeded random numbers.
      - path: _test\.go|^test/|^hack/
        linters: [gosec]
      # Each way names itself.
      - path: /way_\w+\.go
        text: ask the way in
      - path: _test\.go
        linters: [forbidigo]
      - path-except: ^internal/decide/|^pkg/address/
        text: decisions use no clock
formatters:
  enable: [gofmt, goimports]
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
