# Teaches Argo CD the health of a Box and a BoxHost:
#   kubectl -n argocd patch configmap argocd-cm --type merge --patch-file argocd-cm-patch.yaml
data:
  resource.customizations.health.boxwright.io_Box: &check |
    -- Argo CD opens few of Lua's libraries, so this uses none.
    local status = obj.status or {}
    local listed = status.conditions or {}
    local conditions = {}
    for index = 1, #listed do
      conditions[listed[index].type] = listed[index]
    end

    local ready = conditions.Ready
    if obj.metadata.deletionTimestamp then
      return {status = "Progressing", message = "It is deleted, and has not gone yet."}
    end
    if not ready then
      return {status = "Progressing", message = "No Boxwright operator has seen it yet."}
    end
    local said = ready.reason .. ": " .. ready.message
    if status.observedGeneration ~= obj.metadata.generation then
      local stale = "The operator has not judged the present spec yet."
      -- An edit waits for the resize in flight, so say how that stands.
      return {status = "Progressing", message = status.resize and stale .. " " .. said or stale}
    end

    -- Stalled and Reconciling are there only while true. With neither, it waits for a person or a time.
    local health = "Suspended"
    if ready.status == "True" then
      health = "Healthy"
    elseif conditions.Stalled then
      health = "Degraded"
    elseif conditions.Reconciling then
      health = "Progressing"
    end
    return {status = health, message = said}
  resource.customizations.health.boxwright.io_BoxHost: *check
