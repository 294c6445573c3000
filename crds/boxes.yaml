# Written by hack/generate from operator/boxwright/api. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: boxes.boxwright.io
spec:
  group: boxwright.io
  names:
    kind: Box
    plural: boxes
    singular: box
    categories:
    - boxwright
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Host
      type: string
      jsonPath: .spec.host
    - name: State
      type: string
      jsonPath: .status.state
    - name: Cores
      type: string
      jsonPath: .status.size.cores
    - name: Memory
      type: string
      jsonPath: .status.size.memory
    - name: Disk
      type: string
      jsonPath: .status.size.disk
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Reason
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Guest
      type: string
      jsonPath: .status.guest.name
      priority: 1
    - name: Class
      type: string
      jsonPath: .spec.className
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].message
      priority: 1
    selectableFields:
    - jsonPath: .spec.host
    schema:
      openAPIV3Schema:
        description: An existing container or VM, and the size that it should have. Deleting it leaves the guest
          alone.
        properties:
          metadata:
            type: object
          spec:
            properties:
              host:
                description: The BoxHost that the guest lives on. It cannot change.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              guest:
                maxLength: 253
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: a guest is a name, with no control characters and no space at either end, or a number
                  rule: 'type(self) == int ? self > 0 : self.matches(''^[^\\pC ]([^\\pC]*[^\\pC ])?$'')'
                description: The guest's name or id on that host; by default the Box's own name. It cannot change.
              className:
                default: default
                description: The BoxClass whose presets and limits apply.
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                type: string
              size:
                properties:
                  cores:
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'cores must be above zero and at most 8192: write 4, "1.5" or 1500m, or unlimited
                        to clear a cap'
                      rule: 'type(self) == int ? self > 0 && self <= 8192 : self == ''unlimited'' || (self.matches(''^([0-9]+([.][0-9]{1,3})?|[0-9]+m)$'')
                        && !self.matches(''^[0.]+([^0-9.]|$)'') && double(self.find(''^[0-9.]+'')) <= (self.endsWith(''m'')
                        ? 8192000.0 : 8192.0))'
                    description: Such as 4, "1.5" (quoted) or 1500m; or unlimited.
                  memory:
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi
                      messageExpression: 'type(self) == int && self > 0 ? ''a size needs a unit: write %dGi or %dMi''.format([self,
                        self]) : type(self) == int || self.matches(''^-'') || self.matches(''^[0.]+([^0-9.]|$)'')
                        ? ''a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi''
                        : self.matches(''^[0-9]+([.][0-9]+)?$'') ? ''a size needs a unit: write %sGi or %sMi''.format([self,
                        self]) : self.matches(''^[0-9]+([.][0-9]+)? ?[MmGgTt][Bb]?$'') ? ''%s means one thing to
                        Kubernetes and another to Docker and Proxmox: write %s%si''.format([self, self.find(''^[0-9.]+''),
                        self.find(''[A-Za-z]'').upperAscii()]) : ''%s is not a size: write a number with Mi, Gi
                        or Ti, such as 512Mi or 8Gi''.format([self])'
                      rule: (type(self) == string && self.matches('^[0-9]+([.][0-9]+)? ?[MmGgTt][Ii][Bb]?$')) ||
                        self == 'unlimited'
                    - message: a size can be at most 1024Ti
                      rule: 'type(self) == int || !self.matches(''^[0-9]+[.]?[0-9]* ?.[Ii]'') || double(self.find(''^[0-9.]+''))
                        * (self.matches(''[Tt]'') ? 1048576.0 : self.matches(''[Gg]'') ? 1024.0 : 1.0) <= 1073741824.0'
                    - message: 'a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi,
                        or unlimited to clear a cap'
                      rule: type(self) == int || !self.matches('^[0.]+ ?.[Ii]')
                    description: Such as 512Mi or 8Gi; or unlimited.
                  disk:
                    maxLength: 24
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi
                      messageExpression: 'type(self) == int && self > 0 ? ''a size needs a unit: write %dGi or %dMi''.format([self,
                        self]) : type(self) == int || self.matches(''^-'') || self.matches(''^[0.]+([^0-9.]|$)'')
                        ? ''a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi''
                        : self.matches(''^[0-9]+([.][0-9]+)?$'') ? ''a size needs a unit: write %sGi or %sMi''.format([self,
                        self]) : self.matches(''^[0-9]+([.][0-9]+)? ?[MmGgTt][Bb]?$'') ? ''%s means one thing to
                        Kubernetes and another to Docker and Proxmox: write %s%si''.format([self, self.find(''^[0-9.]+''),
                        self.find(''[A-Za-z]'').upperAscii()]) : ''%s is not a size: write a number with Mi, Gi
                        or Ti, such as 512Mi or 8Gi''.format([self])'
                      rule: (type(self) == string && self.matches('^[0-9]+([.][0-9]+)? ?[MmGgTt][Ii][Bb]?$')) ||
                        self == 'unlimited'
                    - message: a size can be at most 1024Ti
                      rule: 'type(self) == int || !self.matches(''^[0-9]+[.]?[0-9]* ?.[Ii]'') || double(self.find(''^[0-9.]+''))
                        * (self.matches(''[Tt]'') ? 1048576.0 : self.matches(''[Gg]'') ? 1024.0 : 1.0) <= 1073741824.0'
                    - message: 'a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi,
                        or unlimited to clear a cap'
                      rule: type(self) == int || !self.matches('^[0.]+ ?.[Ii]')
                    description: Such as 40Gi or 1Ti. Only a quota can shrink.
                  preset:
                    maxLength: 63
                    pattern: ^[A-Za-z0-9][-A-Za-z0-9_.]*$
                    type: string
                    description: One of the class's presets, in place of cores and memory.
                type: object
                x-kubernetes-validations:
                - message: size has a preset beside cores or memory; set one form to null
                  messageExpression: '"size has a preset beside cores or memory. To keep the preset, patch with
                    --type merge -p ''{\"spec\":{\"size\":{\"preset\":\"%s\",\"cores\":null,\"memory\":null}}}'';
                    to keep the numbers, with -p ''{\"spec\":{\"size\":{\"preset\":null,\"cores\":%s,\"memory\":%s}}}''".format([self.preset,
                    has(self.cores) ? ''"%s"''.format([self.cores]) : ''null'', has(self.memory) ? ''"%s"''.format([self.memory])
                    : ''null''])'
                  rule: '!has(self.preset) || !(has(self.cores) || has(self.memory))'
                default: {}
                description: The wanted size. A part left out keeps what the guest has.
              disks:
                additionalProperties:
                  maxLength: 24
                  pattern: '(a size must be above zero and at most 1024Ti: write a number with Mi, Gi or Ti, such
                    as 512Mi or 8Gi){0}^(unlimited|0*(([1-9][0-9]{0,8}|10[0-6][0-9]{7}|107[0-2][0-9]{6}|1073[0-6][0-9]{5}|10737[0-3][0-9]{4}|107374[0-0][0-9]{3}|1073741[0-7][0-9]{2}|10737418[0-1][0-9]{1}|107374182[0-3][0-9]{0})([.][0-9]+)?|1073741824([.]0+)?|0[.]0*[1-9][0-9]*)
                    ?[Mm][Ii][Bb]?|0*(([1-9][0-9]{0,5}|10[0-3][0-9]{4}|104[0-7][0-9]{3}|1048[0-4][0-9]{2}|10485[0-6][0-9]{1}|104857[0-5][0-9]{0})([.][0-9]+)?|1048576([.]0+)?|0[.]0*[1-9][0-9]*)
                    ?[Gg][Ii][Bb]?|0*(([1-9][0-9]{0,2}|10[0-1][0-9]{1}|102[0-3][0-9]{0})([.][0-9]+)?|1024([.]0+)?|0[.]0*[1-9][0-9]*)
                    ?[Tt][Ii][Bb]?)$'
                  x-kubernetes-int-or-string: true
                  x-kubernetes-validations:
                  - message: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi
                    messageExpression: 'type(self) == int && self > 0 ? ''a size needs a unit: write %dGi or %dMi''.format([self,
                      self]) : type(self) == int || self.matches(''^-'') || self.matches(''^[0.]+([^0-9.]|$)'')
                      ? ''a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi'' :
                      self.matches(''^[0-9]+([.][0-9]+)?$'') ? ''a size needs a unit: write %sGi or %sMi''.format([self,
                      self]) : self.matches(''^[0-9]+([.][0-9]+)? ?[MmGgTt][Bb]?$'') ? ''%s means one thing to Kubernetes
                      and another to Docker and Proxmox: write %s%si''.format([self, self.find(''^[0-9.]+''), self.find(''[A-Za-z]'').upperAscii()])
                      : ''%s is not a size: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi''.format([self])'
                    rule: type(self) in [string] && (self == 'unlimited' || self.endsWith('i') || self.endsWith('iB')
                      || self.endsWith('ib') || self.endsWith('I') || self.endsWith('IB') || self.endsWith('Ib'))
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: a disk's name has 1 to 64 characters, such as mp0, scsi1 or vdb
                  rule: self.all(name, size(name) > 0 && size(name) <= 64)
                description: 'The wanted size of any disk but the root, by its name on the host: mp0, scsi1, vdb.'
              mounts:
                additionalProperties:
                  maxLength: 1024
                  pattern: ^(/|[A-Za-z]:)[^\x00-\x1f]*$
                  type: string
                maxProperties: 32
                type: object
                description: 'For a disk that holds several file systems, by its name: the mount point of the one
                  that grows.'
              fileSystem:
                enum:
                - Fill
                - Match
                - Leave
                type: string
                description: 'What a file system takes when its disk grows. Fill, the default: all free space, a
                  volume group''s too. Match: only what the disk gains. Leave: nothing, so the guest is not entered.'
              autosize:
                properties:
                  max:
                    properties:
                      cores:
                        maxLength: 24
                        pattern: '(cores must be above zero and at most 8192: write 4, "1.5" or 1500m, or unlimited
                          to clear a cap){0}^(unlimited|0*(([1-9][0-9]{0,2}|[1-7][0-9]{3}|8[0-0][0-9]{2}|81[0-8][0-9]{1}|819[0-1][0-9]{0})([.][0-9]{1,3})?|8192([.]0{1,3})?)|0+[.]([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9])|0*(([1-9][0-9]{0,5}|[1-7][0-9]{6}|8[0-0][0-9]{5}|81[0-8][0-9]{4}|819[0-1][0-9]{3})|8192000)m)$'
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: 'cores must be above zero and at most 8192: write 4, "1.5" or 1500m, or unlimited
                            to clear a cap'
                          rule: type(self) in [string] || (self > 0 && self <= 8192)
                        description: Such as 4, "1.5" (quoted) or 1500m; or unlimited.
                      memory:
                        maxLength: 24
                        pattern: '(a size must be above zero and at most 1024Ti: write a number with Mi, Gi or Ti,
                          such as 512Mi or 8Gi){0}^(unlimited|0*(([1-9][0-9]{0,8}|10[0-6][0-9]{7}|107[0-2][0-9]{6}|1073[0-6][0-9]{5}|10737[0-3][0-9]{4}|107374[0-0][0-9]{3}|1073741[0-7][0-9]{2}|10737418[0-1][0-9]{1}|107374182[0-3][0-9]{0})([.][0-9]+)?|1073741824([.]0+)?|0[.]0*[1-9][0-9]*)
                          ?[Mm][Ii][Bb]?|0*(([1-9][0-9]{0,5}|10[0-3][0-9]{4}|104[0-7][0-9]{3}|1048[0-4][0-9]{2}|10485[0-6][0-9]{1}|104857[0-5][0-9]{0})([.][0-9]+)?|1048576([.]0+)?|0[.]0*[1-9][0-9]*)
                          ?[Gg][Ii][Bb]?|0*(([1-9][0-9]{0,2}|10[0-1][0-9]{1}|102[0-3][0-9]{0})([.][0-9]+)?|1024([.]0+)?|0[.]0*[1-9][0-9]*)
                          ?[Tt][Ii][Bb]?)$'
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi
                          messageExpression: 'type(self) == int && self > 0 ? ''a size needs a unit: write %dGi
                            or %dMi''.format([self, self]) : type(self) == int || self.matches(''^-'') || self.matches(''^[0.]+([^0-9.]|$)'')
                            ? ''a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi''
                            : self.matches(''^[0-9]+([.][0-9]+)?$'') ? ''a size needs a unit: write %sGi or %sMi''.format([self,
                            self]) : self.matches(''^[0-9]+([.][0-9]+)? ?[MmGgTt][Bb]?$'') ? ''%s means one thing
                            to Kubernetes and another to Docker and Proxmox: write %s%si''.format([self, self.find(''^[0-9.]+''),
                            self.find(''[A-Za-z]'').upperAscii()]) : ''%s is not a size: write a number with Mi,
                            Gi or Ti, such as 512Mi or 8Gi''.format([self])'
                          rule: type(self) in [string] && (self == 'unlimited' || self.endsWith('i') || self.endsWith('iB')
                            || self.endsWith('ib') || self.endsWith('I') || self.endsWith('IB') || self.endsWith('Ib'))
                        description: Such as 512Mi or 8Gi; or unlimited.
                      disk:
                        maxLength: 24
                        pattern: '(a size must be above zero and at most 1024Ti: write a number with Mi, Gi or Ti,
                          such as 512Mi or 8Gi){0}^(unlimited|0*(([1-9][0-9]{0,8}|10[0-6][0-9]{7}|107[0-2][0-9]{6}|1073[0-6][0-9]{5}|10737[0-3][0-9]{4}|107374[0-0][0-9]{3}|1073741[0-7][0-9]{2}|10737418[0-1][0-9]{1}|107374182[0-3][0-9]{0})([.][0-9]+)?|1073741824([.]0+)?|0[.]0*[1-9][0-9]*)
                          ?[Mm][Ii][Bb]?|0*(([1-9][0-9]{0,5}|10[0-3][0-9]{4}|104[0-7][0-9]{3}|1048[0-4][0-9]{2}|10485[0-6][0-9]{1}|104857[0-5][0-9]{0})([.][0-9]+)?|1048576([.]0+)?|0[.]0*[1-9][0-9]*)
                          ?[Gg][Ii][Bb]?|0*(([1-9][0-9]{0,2}|10[0-1][0-9]{1}|102[0-3][0-9]{0})([.][0-9]+)?|1024([.]0+)?|0[.]0*[1-9][0-9]*)
                          ?[Tt][Ii][Bb]?)$'
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi
                          messageExpression: 'type(self) == int && self > 0 ? ''a size needs a unit: write %dGi
                            or %dMi''.format([self, self]) : type(self) == int || self.matches(''^-'') || self.matches(''^[0.]+([^0-9.]|$)'')
                            ? ''a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi''
                            : self.matches(''^[0-9]+([.][0-9]+)?$'') ? ''a size needs a unit: write %sGi or %sMi''.format([self,
                            self]) : self.matches(''^[0-9]+([.][0-9]+)? ?[MmGgTt][Bb]?$'') ? ''%s means one thing
                            to Kubernetes and another to Docker and Proxmox: write %s%si''.format([self, self.find(''^[0-9.]+''),
                            self.find(''[A-Za-z]'').upperAscii()]) : ''%s is not a size: write a number with Mi,
                            Gi or Ti, such as 512Mi or 8Gi''.format([self])'
                          rule: type(self) in [string] && (self == 'unlimited' || self.endsWith('i') || self.endsWith('iB')
                            || self.endsWith('ib') || self.endsWith('I') || self.endsWith('IB') || self.endsWith('Ib'))
                        description: Such as 200Gi. The root disk then grows as it fills.
                      disks:
                        additionalProperties:
                          maxLength: 24
                          pattern: '(a size must be above zero and at most 1024Ti: write a number with Mi, Gi or
                            Ti, such as 512Mi or 8Gi){0}^(unlimited|0*(([1-9][0-9]{0,8}|10[0-6][0-9]{7}|107[0-2][0-9]{6}|1073[0-6][0-9]{5}|10737[0-3][0-9]{4}|107374[0-0][0-9]{3}|1073741[0-7][0-9]{2}|10737418[0-1][0-9]{1}|107374182[0-3][0-9]{0})([.][0-9]+)?|1073741824([.]0+)?|0[.]0*[1-9][0-9]*)
                            ?[Mm][Ii][Bb]?|0*(([1-9][0-9]{0,5}|10[0-3][0-9]{4}|104[0-7][0-9]{3}|1048[0-4][0-9]{2}|10485[0-6][0-9]{1}|104857[0-5][0-9]{0})([.][0-9]+)?|1048576([.]0+)?|0[.]0*[1-9][0-9]*)
                            ?[Gg][Ii][Bb]?|0*(([1-9][0-9]{0,2}|10[0-1][0-9]{1}|102[0-3][0-9]{0})([.][0-9]+)?|1024([.]0+)?|0[.]0*[1-9][0-9]*)
                            ?[Tt][Ii][Bb]?)$'
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi
                            messageExpression: 'type(self) == int && self > 0 ? ''a size needs a unit: write %dGi
                              or %dMi''.format([self, self]) : type(self) == int || self.matches(''^-'') || self.matches(''^[0.]+([^0-9.]|$)'')
                              ? ''a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or
                              8Gi'' : self.matches(''^[0-9]+([.][0-9]+)?$'') ? ''a size needs a unit: write %sGi
                              or %sMi''.format([self, self]) : self.matches(''^[0-9]+([.][0-9]+)? ?[MmGgTt][Bb]?$'')
                              ? ''%s means one thing to Kubernetes and another to Docker and Proxmox: write %s%si''.format([self,
                              self.find(''^[0-9.]+''), self.find(''[A-Za-z]'').upperAscii()]) : ''%s is not a size:
                              write a number with Mi, Gi or Ti, such as 512Mi or 8Gi''.format([self])'
                            rule: type(self) in [string] && (self == 'unlimited' || self.endsWith('i') || self.endsWith('iB')
                              || self.endsWith('ib') || self.endsWith('I') || self.endsWith('IB') || self.endsWith('Ib'))
                        maxProperties: 32
                        type: object
                        x-kubernetes-validations:
                        - message: a disk's name has 1 to 64 characters, such as mp0, scsi1 or vdb
                          rule: self.all(name, size(name) > 0 && size(name) <= 64)
                        description: The same for other disks, by name.
                    type: object
                    description: The most that each part may take. Only these parts size themselves.
                  shrinkAfter:
                    maxLength: 24
                    pattern: ^(Never|([0-9]{1,3}d)?([0-9]{1,4}h)?([0-9]{1,5}m)?([0-9]{1,6}s)?)$
                    type: string
                    description: 'How long a peak is remembered, such as 10m or 2d; or Never. Absent: for days.'
                required:
                - max
                type: object
                description: Lets parts follow the guest's use, live, from the wanted size up to a most.
              boost:
                properties:
                  cores:
                    maxLength: 24
                    pattern: '(cores must be above zero and at most 8192: write 4, "1.5" or 1500m, or unlimited
                      to clear a cap){0}^(unlimited|0*(([1-9][0-9]{0,2}|[1-7][0-9]{3}|8[0-0][0-9]{2}|81[0-8][0-9]{1}|819[0-1][0-9]{0})([.][0-9]{1,3})?|8192([.]0{1,3})?)|0+[.]([1-9][0-9]{0,2}|0[1-9][0-9]?|00[1-9])|0*(([1-9][0-9]{0,5}|[1-7][0-9]{6}|8[0-0][0-9]{5}|81[0-8][0-9]{4}|819[0-1][0-9]{3})|8192000)m)$'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: 'cores must be above zero and at most 8192: write 4, "1.5" or 1500m, or unlimited
                        to clear a cap'
                      rule: type(self) in [string] || (self > 0 && self <= 8192)
                    description: Such as 4, "1.5" (quoted) or 1500m; or unlimited.
                  memory:
                    maxLength: 24
                    pattern: '(a size must be above zero and at most 1024Ti: write a number with Mi, Gi or Ti, such
                      as 512Mi or 8Gi){0}^(unlimited|0*(([1-9][0-9]{0,8}|10[0-6][0-9]{7}|107[0-2][0-9]{6}|1073[0-6][0-9]{5}|10737[0-3][0-9]{4}|107374[0-0][0-9]{3}|1073741[0-7][0-9]{2}|10737418[0-1][0-9]{1}|107374182[0-3][0-9]{0})([.][0-9]+)?|1073741824([.]0+)?|0[.]0*[1-9][0-9]*)
                      ?[Mm][Ii][Bb]?|0*(([1-9][0-9]{0,5}|10[0-3][0-9]{4}|104[0-7][0-9]{3}|1048[0-4][0-9]{2}|10485[0-6][0-9]{1}|104857[0-5][0-9]{0})([.][0-9]+)?|1048576([.]0+)?|0[.]0*[1-9][0-9]*)
                      ?[Gg][Ii][Bb]?|0*(([1-9][0-9]{0,2}|10[0-1][0-9]{1}|102[0-3][0-9]{0})([.][0-9]+)?|1024([.]0+)?|0[.]0*[1-9][0-9]*)
                      ?[Tt][Ii][Bb]?)$'
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi
                      messageExpression: 'type(self) == int && self > 0 ? ''a size needs a unit: write %dGi or %dMi''.format([self,
                        self]) : type(self) == int || self.matches(''^-'') || self.matches(''^[0.]+([^0-9.]|$)'')
                        ? ''a size must be above zero: write a number with Mi, Gi or Ti, such as 512Mi or 8Gi''
                        : self.matches(''^[0-9]+([.][0-9]+)?$'') ? ''a size needs a unit: write %sGi or %sMi''.format([self,
                        self]) : self.matches(''^[0-9]+([.][0-9]+)? ?[MmGgTt][Bb]?$'') ? ''%s means one thing to
                        Kubernetes and another to Docker and Proxmox: write %s%si''.format([self, self.find(''^[0-9.]+''),
                        self.find(''[A-Za-z]'').upperAscii()]) : ''%s is not a size: write a number with Mi, Gi
                        or Ti, such as 512Mi or 8Gi''.format([self])'
                      rule: type(self) in [string] && (self == 'unlimited' || self.endsWith('i') || self.endsWith('iB')
                        || self.endsWith('ib') || self.endsWith('I') || self.endsWith('IB') || self.endsWith('Ib'))
                    description: Such as 512Mi or 8Gi; or unlimited.
                  until:
                    description: When it ends, such as 2030-01-31T18:00:00Z.
                    format: date-time
                    pattern: ^[1-9][0-9]{3}-[0-9-]{5}T[0-9:]{6}[0-5][0-9]([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$
                    type: string
                required:
                - until
                type: object
                description: A higher floor for a while, given and taken back live.
              drift:
                default: Correct
                description: What to do when the guest leaves a size that it had reached.
                enum:
                - Correct
                - Report
                type: string
              suspend:
                default: false
                description: If true, observe and report, and change nothing.
                type: boolean
            required:
            - host
            type: object
            description: The guest and its wanted size.
          status:
            properties:
              observedGeneration:
                default: -1
                description: The generation last judged by the operator; -1 until it has seen one.
                type: integer
              state:
                enum:
                - Running
                - Stopped
                - Saved
                - Paused
                - Unknown
                type: string
                description: 'Whether the guest runs. Saved: its stop kept a session.'
              size:
                properties:
                  cores:
                    x-kubernetes-int-or-string: true
                    description: Whole cores, or millicores.
                  memory:
                    x-kubernetes-int-or-string: true
                    description: In the largest exact unit.
                  disk:
                    x-kubernetes-int-or-string: true
                    description: In the largest exact unit.
                  disks:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    type: object
                    description: Other disks, by name, where they are in question.
                type: object
                description: The size read from the guest.
              disks:
                items:
                  properties:
                    name:
                      description: Its name on the host, which is what spec.disks takes.
                      type: string
                    size:
                      x-kubernetes-int-or-string: true
                      description: Its size, where the host gives one.
                    storage:
                      type: string
                      description: The storage that it draws on.
                    mount:
                      type: string
                      description: 'Where the guest had it mounted when last read: after a boot, or a change of
                        its disks.'
                    otherMounts:
                      items:
                        type: string
                      type: array
                      description: Its other file systems. spec.mounts says which one grows.
                    root:
                      default: false
                      description: Whether it is the disk of spec.size.disk.
                      type: boolean
                    grow:
                      enum:
                      - Live
                      - Restart
                      - Never
                      type: string
                      description: 'How it grows: Live, Restart or Never.'
                    why:
                      type: string
                      description: Why it cannot grow.
                    unused:
                      x-kubernetes-int-or-string: true
                      description: How much of it the file system had not taken when last read. Absent if none.
                  required:
                  - name
                  type: object
                type: array
                description: Every disk, those that cannot grow included. Absent where the host's disks have no
                  names.
              offlineMemory:
                x-kubernetes-int-or-string: true
                description: How much of size.memory the guest had left offline when it was last read. Absent if
                  none.
              target:
                properties:
                  cores:
                    x-kubernetes-int-or-string: true
                    description: Whole cores, or millicores.
                  memory:
                    x-kubernetes-int-or-string: true
                    description: In the largest exact unit.
                  disk:
                    x-kubernetes-int-or-string: true
                    description: In the largest exact unit.
                  disks:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    type: object
                    description: Other disks, by name, where they are in question.
                type: object
                description: spec.size with the preset resolved, and spec.disks.
              ways:
                properties:
                  cores:
                    properties:
                      grow:
                        enum:
                        - Live
                        - Restart
                        - Never
                        type: string
                        description: 'How it grows: Live, Restart or Never.'
                      shrink:
                        enum:
                        - Live
                        - Restart
                        - Never
                        type: string
                        description: 'How it shrinks: Live, Restart or Never.'
                      liveUpTo:
                        x-kubernetes-int-or-string: true
                        description: The most that hot-plug can give the running VM. More takes a restart.
                      liveDownTo:
                        x-kubernetes-int-or-string: true
                        description: The least that it can be left with. The guest may still decline.
                    required:
                    - grow
                    - shrink
                    type: object
                    description: How the cores change.
                  memory:
                    properties:
                      grow:
                        enum:
                        - Live
                        - Restart
                        - Never
                        type: string
                        description: 'How it grows: Live, Restart or Never.'
                      shrink:
                        enum:
                        - Live
                        - Restart
                        - Never
                        type: string
                        description: 'How it shrinks: Live, Restart or Never.'
                      liveUpTo:
                        x-kubernetes-int-or-string: true
                        description: The most that hot-plug can give the running VM. More takes a restart.
                      liveDownTo:
                        x-kubernetes-int-or-string: true
                        description: The least that it can be left with. The guest may still decline.
                    required:
                    - grow
                    - shrink
                    type: object
                    description: How the memory changes.
                  disk:
                    properties:
                      grow:
                        enum:
                        - Live
                        - Restart
                        - Never
                        type: string
                        description: 'How it grows: Live, Restart or Never.'
                      shrink:
                        enum:
                        - Live
                        - Restart
                        - Never
                        type: string
                        description: 'How it shrinks: Live, Restart or Never.'
                      liveUpTo:
                        x-kubernetes-int-or-string: true
                        description: The most that hot-plug can give the running VM. More takes a restart.
                      liveDownTo:
                        x-kubernetes-int-or-string: true
                        description: The least that it can be left with. The guest may still decline.
                    required:
                    - grow
                    - shrink
                    type: object
                    description: How the disk changes.
                required:
                - cores
                - memory
                - disk
                type: object
                description: How each part can change while the guest runs.
              resize:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Present while a resize is in flight. Its fields are internal.
              history:
                items:
                  properties:
                    from:
                      properties:
                        cores:
                          x-kubernetes-int-or-string: true
                          description: Whole cores, or millicores.
                        memory:
                          x-kubernetes-int-or-string: true
                          description: In the largest exact unit.
                        disk:
                          x-kubernetes-int-or-string: true
                          description: In the largest exact unit.
                        disks:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                          description: Other disks, by name, where they are in question.
                      type: object
                      description: The parts that were to change, as they were.
                    to:
                      properties:
                        cores:
                          x-kubernetes-int-or-string: true
                          description: Whole cores, or millicores.
                        memory:
                          x-kubernetes-int-or-string: true
                          description: In the largest exact unit.
                        disk:
                          x-kubernetes-int-or-string: true
                          description: In the largest exact unit.
                        disks:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                          description: Other disks, by name, where they are in question.
                      type: object
                      description: The same parts, as they were to be.
                    way:
                      enum:
                      - Live
                      - Restart
                      - Never
                      type: string
                      description: Live, which includes a change to a stopped guest, or Restart.
                    startedAt:
                      description: When it was recorded.
                      format: date-time
                      type: string
                    seconds:
                      description: How long it took. For a restart that brought the guest back, how long the guest
                        was down.
                      type: number
                    outcome:
                      enum:
                      - Done
                      - PutBack
                      - Failed
                      type: string
                      description: 'Done; PutBack: the guest is as it was; Failed: the message says what stayed.'
                    message:
                      description: What happened.
                      type: string
                    requests:
                      items:
                        type: string
                      type: array
                      description: The ids of the requests that it served. An edit of the Box alone has none.
                    cause:
                      description: Request, which includes an edit; Drift; Autosize; or Boost.
                      enum:
                      - Request
                      - Drift
                      - Autosize
                      - Boost
                      type: string
                    by:
                      type: string
                      description: 'Who asked: a user''s name that the API server checked, or else "NAME (field
                        manager)", which any writer may choose. Absent for what the operator did by itself.'
                    why:
                      type: string
                      description: The reason that was given with the request, or autosize's.
                  required:
                  - from
                  - to
                  - way
                  - startedAt
                  - seconds
                  - outcome
                  - message
                  type: object
                type: array
                description: The last 10 resizes, oldest first. One by autosize takes the place of no other kind.
              spentConsent:
                items:
                  type: string
                type: array
                description: The last 32 values of boxwright.io/allow-restart that can no longer restart the box.
              conditions:
                items:
                  properties:
                    type:
                      description: Ready is always there. Reconciling, Stalled, RestartRequired and Constrained
                        are only while true.
                      type: string
                    status:
                      description: Whether the condition holds.
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                      type: string
                    reason:
                      description: The cause, in one word.
                      type: string
                    message:
                      description: Every cause, and what to do next.
                      type: string
                    observedGeneration:
                      description: The generation that this condition judged.
                      type: integer
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                  required:
                  - type
                  - status
                  - reason
                  - message
                  - observedGeneration
                  - lastTransitionTime
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                description: Whether the guest is at size and, if not, why and what to do next.
              causes:
                items:
                  properties:
                    reason:
                      description: The cause in one word, as in a condition.
                      type: string
                    message:
                      description: What stands in the way, with no advice for any one tool.
                      type: string
                    parts:
                      items:
                        type: string
                      type: array
                      description: The parts that have drifted, whose resize failed, or whose size is refused.
                    remedies:
                      items:
                        properties:
                          action:
                            description: Approve, Retry, Dismiss, OverrideHold, RestartNow, Settle, UseClass or
                              Wait. Pass over any other.
                            type: string
                          value:
                            type: string
                            description: The annotation's value, the Lease's or the class's name, or what is waited
                              for.
                        required:
                        - action
                        type: object
                      type: array
                      description: What would end it.
                  required:
                  - reason
                  - message
                  type: object
                type: array
                description: What keeps the guest from its size, as data. Absent if nothing does, or if it could
                  not be read.
              guest:
                properties:
                  id:
                    description: The guest's identity on its host.
                    type: string
                  name:
                    description: The guest's own name.
                    type: string
                  boot:
                    type: string
                    description: Changes each time the guest starts.
                required:
                - id
                - name
                type: object
                description: 'Internal: the guest that this Box has claimed.'
              reached:
                properties:
                  cores:
                    x-kubernetes-int-or-string: true
                    description: Whole cores, or millicores.
                  memory:
                    x-kubernetes-int-or-string: true
                    description: In the largest exact unit.
                  disk:
                    x-kubernetes-int-or-string: true
                    description: In the largest exact unit.
                  disks:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    type: object
                    description: Other disks, by name, where they are in question.
                type: object
                description: 'Internal: the parts of the target that the guest has had. Leaving them is drift.'
              corrections:
                items:
                  format: date-time
                  type: string
                type: array
                description: 'Internal: when drift was last corrected.'
              madeAgain:
                type: boolean
                description: 'Internal: the guest was made again, and has not had its size since.'
              failure:
                properties:
                  attempt:
                    description: What asked for the resize.
                    properties:
                      generation:
                        description: The Box's generation.
                        type: integer
                      target:
                        properties:
                          cores:
                            x-kubernetes-int-or-string: true
                            description: Whole cores, or millicores.
                          memory:
                            x-kubernetes-int-or-string: true
                            description: In the largest exact unit.
                          disk:
                            x-kubernetes-int-or-string: true
                            description: In the largest exact unit.
                          disks:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                            description: Other disks, by name, where they are in question.
                        type: object
                        description: Its target.
                      retry:
                        default: ''
                        description: A digest of its retry annotation.
                        type: string
                      consent:
                        default: ''
                        description: Its allow-restart annotation, if that was unspent and well formed.
                        type: string
                      requests:
                        items:
                          type: string
                        type: array
                        description: The ids of the requests that it serves.
                    required:
                    - generation
                    - target
                    type: object
                  message:
                    description: What failed.
                    type: string
                  atAnySize:
                    default: false
                    description: True if it was a restart with no change of size, so that having the target does
                      not mend it.
                    type: boolean
                  sizes:
                    items:
                      properties:
                        cores:
                          x-kubernetes-int-or-string: true
                          description: Whole cores, or millicores.
                        memory:
                          x-kubernetes-int-or-string: true
                          description: In the largest exact unit.
                        disk:
                          x-kubernetes-int-or-string: true
                          description: In the largest exact unit.
                        disks:
                          additionalProperties:
                            x-kubernetes-int-or-string: true
                          type: object
                          description: Other disks, by name, where they are in question.
                      type: object
                    type: array
                    description: 'What it was to change, then the same of earlier failures: a take-back may bring
                      any of them back.'
                required:
                - attempt
                - message
                type: object
                description: 'Internal: the resize that is not tried again until something changes.'
              openConsent:
                type: string
                description: 'Internal: an unspent consent that fits the target.'
              mustStart:
                type: boolean
                description: 'Internal: the operator stopped the guest, and has yet to start it.'
              fileSystemPending:
                type: boolean
                description: 'Internal: a disk has grown, or may have, and its file system has yet to follow.'
              pendingGrowths:
                items:
                  description: A file system that is to follow its disk.
                  properties:
                    resource:
                      description: The disk.
                      maxLength: 320
                      type: string
                    keepUnused:
                      default: 0
                      description: The bytes to leave unused.
                      type: integer
                    onlyGain:
                      type: integer
                      description: The bytes that it may take, where the guest has yet to be asked how much that
                        leaves unused.
                  required:
                  - resource
                  type: object
                type: array
                description: 'Internal: those file systems.'
              inspection:
                properties:
                  of:
                    description: A digest of the boot and the disks for which the guest was read.
                    type: string
                  retryUntil:
                    format: date-time
                    type: string
                    description: Until when a guest that did not answer is asked again.
                required:
                - of
                type: object
                description: 'Internal: when the guest''s mounts were read.'
              requestedGeneration:
                type: integer
                description: 'Internal: the generation of a command whose resize ended short. Later tries are still
                  its own.'
              declines:
                items:
                  properties:
                    boot:
                      description: The boot for which it is remembered.
                      type: string
                    part:
                      description: The part.
                      maxLength: 320
                      type: string
                    grows:
                      description: Whether the guest declined to take more, or to give some back.
                      type: boolean
                    message:
                      description: What happened.
                      type: string
                    kept:
                      x-kubernetes-int-or-string: true
                      description: The size that was put back. The guest is given it again if it obeys late.
                    isOnlyWatched:
                      type: boolean
                      description: Whether it was put back for another reason than a decline, and so may be tried
                        again.
                    unaskedGeneration:
                      type: integer
                      description: The generation, if drift or a request with no consent of its own asked. `always`
                        does not cover it.
                    at:
                      description: When it declined.
                      format: date-time
                      type: string
                  required:
                  - boot
                  - part
                  - grows
                  - message
                  - at
                  type: object
                type: array
                description: 'Internal: the hot-plugs that the guest has declined in this boot.'
              hasPluggedMemory:
                type: boolean
                description: 'Internal: the operator plugged memory in, and so brings it online after a boot.'
              cannotBePrepared:
                type: boolean
                description: 'Internal: the guest did not come up once it was prepared for hot-plug.'
              elastic:
                description: 'Internal: the parts that autosize or a boost may have moved.'
                properties:
                  floor:
                    properties:
                      cores:
                        x-kubernetes-int-or-string: true
                        description: Whole cores, or millicores.
                      memory:
                        x-kubernetes-int-or-string: true
                        description: In the largest exact unit.
                      disk:
                        x-kubernetes-int-or-string: true
                        description: In the largest exact unit.
                      disks:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                        description: Other disks, by name, where they are in question.
                    type: object
                    description: 'Each one''s least size: the spec''s, or else what the guest had before.'
                  last:
                    properties:
                      cores:
                        x-kubernetes-int-or-string: true
                        description: Whole cores, or millicores.
                      memory:
                        x-kubernetes-int-or-string: true
                        description: In the largest exact unit.
                      disk:
                        x-kubernetes-int-or-string: true
                        description: In the largest exact unit.
                      disks:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                        description: Other disks, by name, where they are in question.
                    type: object
                    description: The size that each last had within its bounds, boosts apart.
                  boosted:
                    properties:
                      cores:
                        x-kubernetes-int-or-string: true
                        description: Whole cores, or millicores.
                      memory:
                        x-kubernetes-int-or-string: true
                        description: In the largest exact unit.
                      disk:
                        x-kubernetes-int-or-string: true
                        description: In the largest exact unit.
                      disks:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                        description: Other disks, by name, where they are in question.
                    type: object
                    description: What a boost has given, until the part has gone back.
                  setbacks:
                    items:
                      properties:
                        part:
                          description: The part whose change failed.
                          maxLength: 320
                          type: string
                        grows:
                          description: Whether that was a growth.
                          type: boolean
                        message:
                          description: What failed.
                          type: string
                        count:
                          description: How often in a row.
                          type: integer
                        until:
                          description: When it may be tried again.
                          format: date-time
                          type: string
                      required:
                      - part
                      - grows
                      - message
                      - count
                      - until
                      type: object
                    type: array
                    description: The changes that failed, and back off.
                required:
                - floor
                - last
                type: object
              falling:
                properties:
                  cores:
                    x-kubernetes-int-or-string: true
                    description: Whole cores, or millicores.
                  memory:
                    x-kubernetes-int-or-string: true
                    description: In the largest exact unit.
                  disk:
                    x-kubernetes-int-or-string: true
                    description: In the largest exact unit.
                  disks:
                    additionalProperties:
                      x-kubernetes-int-or-string: true
                    type: object
                    description: Other disks, by name, where they are in question.
                type: object
                description: 'Internal: what autosize gave before it was turned off, until that is given back.'
              rulesVersion:
                type: integer
                description: 'Internal: which release''s rules have judged the Box.'
              carriedOver:
                properties:
                  generation:
                    description: The generation that waited.
                    type: integer
                  retry:
                    default: ''
                    description: A digest of its retry annotation.
                    type: string
                  wasRefused:
                    default: false
                    description: Whether it was NotResizable.
                    type: boolean
                  wasRestored:
                    type: boolean
                    description: Whether it came from a backup, and not through an upgrade.
                required:
                - generation
                type: object
                description: 'Internal: a change that an earlier release left waiting. An upgrade does not set it
                  off.'
              notified:
                items:
                  properties:
                    topic:
                      description: What kind of notification it was.
                      type: string
                    about:
                      default: ''
                      description: What sets it apart from others of its topic.
                      type: string
                    at:
                      description: When it was due.
                      format: date-time
                      type: string
                  required:
                  - topic
                  - at
                  type: object
                type: array
                description: 'Internal: the notifications that are not to be sent again.'
            type: object
            x-kubernetes-map-type: atomic
            default:
              observedGeneration: -1
            description: What the operator last saw and did.
          apiVersion:
            type: string
          kind:
            type: string
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: a Box's name has at most 63 characters; put a longer one in spec.guest
          rule: size(self.metadata.name) <= 63
        - message: spec.host and spec.guest cannot change; delete the Box, which leaves its guest alone, and make
            another
          rule: 'self.spec.host == oldSelf.spec.host && (has(self.spec.guest) ? string(self.spec.guest) : self.metadata.name)
            == (has(oldSelf.spec.guest) ? string(oldSelf.spec.guest) : oldSelf.metadata.name)'
